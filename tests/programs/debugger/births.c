/* births orphan|guest: has a child at a moment of the test's choice. The child calls `touch`.
 *
 * orphan: the first SIGUSR1 has a thread fork, and the second has the main thread execute. A keeper
 * holds the fork, and then the child before its first instruction, each until a line comes.
 * guest: the test calls `have_guest`, whose child shares the memory and waits for a line. */
#include "../runtime.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static char stack[1 << 16];

__attribute__((noipa)) int touch(void *unused)
{
    CHECK(write(1, "touched\n", 8) == 8);
    return 0;
}

static int touch_after_a_line(void *unused)
{
    read_line();
    return touch(NULL);
}

void have_guest(void)
{
    CHECK(clone(touch_after_a_line, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL) > 0);
}

/* The kernel writes the child's id to the page, which is missing, before the child can stop. */
static void *have_orphan(void *page)
{
    CHECK(clone(touch, stack + sizeof stack, CLONE_CHILD_SETTID | SIGCHLD, NULL, NULL, NULL, page) > 0);
    return NULL;
}

static void await(int faults, const char *line)
{
    CHECK(poll(&(struct pollfd){faults, POLLIN}, 1, -1) == 1);
    say(line);
    read_line();
}

static void keep(int faults)
{
    struct uffd_msg message;
    await(faults, "forking");
    CHECK(read(faults, &message, sizeof message) > 0 && message.event == UFFD_EVENT_FORK);
    await(message.arg.fork.ufd, "born");
    exit(0);
}

static void *missing_page(void)
{
    int faults = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
    CHECK(!ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API, UFFD_FEATURE_EVENT_FORK}));
    if (!fork())
        keep(faults);
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!ioctl(faults, UFFDIO_REGISTER, &(struct uffdio_register){{(long)page, 4096}, UFFDIO_REGISTER_MODE_MISSING}));
    return page;
}

int main(int argc, char **argv)
{
    void *page = strcmp(argv[1], "orphan") ? NULL : missing_page();
    sigset_t cues;
    sigemptyset(&cues), sigaddset(&cues, SIGUSR1);
    sigprocmask(SIG_BLOCK, &cues, NULL);
    say("ready");
    sigwait(&cues, &(int){0});
    pthread_create(&(pthread_t){0}, NULL, have_orphan, page);
    sigwait(&cues, &(int){0});
    execl("/bin/true", "true", NULL);
    abort();
}
