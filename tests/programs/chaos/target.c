/* target LIBCUDA KERNELS: 200 threads that check all that they do. LIBCUDA is a second copy of the
 * runtime, and KERNELS is for the mock accelerator. It takes these lines:
 *
 * ping: answers "pong" once every thread has made progress.
 * check: answers "checked", with the waits that failed with EINTR, and a file whose code is changed.
 * exec, exec-in-thread: starts anew, whatever its threads are doing, and says "ready".
 */
#include "../runtime.h"

#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>

#include "jobs.h"
#include "sleepers.h"

enum { THREADS = 200, JOBS = sizeof jobs / sizeof *jobs };

static struct sleeper sleepers[THREADS - JOBS - 1];

#define EACH(item, array) for (typeof(&*array) item = array; item < array + sizeof array / sizeof *array; item++)

static void start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
    CHECK(pthread_create(thread, &small, run, argument) == 0);
}

static void *repeat(void *argument)
{
    for (struct job *job = argument;; job->rounds++) {
        job->once();
        struct timespec pause = {0, job->pause_us * 1000};
        if (ppoll(&(struct pollfd){job->bell, POLLIN}, 1, &pause, NULL) == 1)
            eventfd_read(job->bell, &(eventfd_t){0});
    }
    return NULL;
}

static void await_progress(void)
{
    long before[JOBS];
    EACH(job, jobs) before[job - jobs] = job->rounds, eventfd_write(job->bell, 2);
    EACH(sleeper, sleepers) wake(sleeper);
    EACH(sleeper, sleepers) while (sleeper->is_due) usleep(500);
    EACH(job, jobs) while (job->rounds < before[job - jobs] + 2) usleep(500);
}

static int compare_with_file(struct dl_phdr_info *module, size_t size, void *changed)
{
    static char stored[1 << 16];
    const char *path = *module->dlpi_name ? module->dlpi_name : arguments[0];
    int file = *path == '/' ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    for (const Elf64_Phdr *part = module->dlpi_phdr; file >= 0 && part < module->dlpi_phdr + module->dlpi_phnum; part++)
        for (size_t at = 0, bytes; part->p_type == PT_LOAD && part->p_flags & PF_X && at < part->p_filesz; at += bytes) {
            bytes = part->p_filesz - at < sizeof stored ? part->p_filesz - at : sizeof stored;
            CHECK(pread(file, stored, bytes, part->p_offset + at) == bytes);
            if (memcmp(stored, (char *)module->dlpi_addr + part->p_vaddr + at, bytes) != 0)
                snprintf(changed, 200, "%s", path);
        }
    close(file);
    return 0;
}

static void *execute(void *unused)
{
    is_executing = 1;
    execv(arguments[0], arguments);
    CHECK(!"executed");
    return NULL;
}

static int next_line(char line[32])
{
    size_t length = 0;
    while (length < 31 && read(0, line + length, 1) == 1 && line[length] != '\n')
        length++;
    line[length] = 0;
    return length > 0;
}

int main(int argc, char **argv)
{
    char line[32];
    arguments = argv;
    relu = make_kernel("relu");
    if (argc == 1)
        return launch(NULL) != NULL;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* The children of the program before an exec. */
    for (int status; wait(&status) > 0;)
        check_status(status);
    prepare_jobs();
    EACH(job, jobs) job->bell = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE), start(&job->thread, repeat, job);
    EACH(sleeper, sleepers) start(&(pthread_t){0}, sleep_on, prepare_sleeper(sleeper, sleeper - sleepers));
    await_progress();
    for (say("ready"); next_line(line);) {
        if (strcmp(line, "ping") == 0) {
            await_progress();
            say("pong");
        } else if (strcmp(line, "check") == 0) {
            char changed[200] = "";
            dl_iterate_phdr(compare_with_file, changed);
            printf("checked %d %s\n", atomic_exchange(&interrupted_waits, 0), changed);
            fflush(stdout);
        } else if (strcmp(line, "exec") == 0) {
            execute(NULL);
        } else {
            CHECK(strcmp(line, "exec-in-thread") == 0);
            for (start(&(pthread_t){0}, execute, NULL);;)
                pause();
        }
    }
    _exit(0);
}
