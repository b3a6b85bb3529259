/* odd_returns HOW: waits, and is left in a way that the kernel's return probes do not survive.
 * Then it waits once more in the usual way.
 */
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef CUDA
#define SYNCHRONISE cuStreamSynchronize
#else
#define SYNCHRONISE hipStreamSynchronize
#endif
extern "C" int SYNCHRONISE(long stream), (*stand_in_wait)(void);

static int failures;

__attribute__((noipa)) static void synchronise(long stream, int expected)
{
    failures += SYNCHRONISE(stream) != expected;
}

static ucontext_t outside, inside;

/* The fiber's wait begins first and ends last, on another thread. */
static void on_fibers(void)
{
    static char stack[1 << 16];
    getcontext(&inside);
    inside.uc_stack = {stack, 0, sizeof stack};
    inside.uc_link = &outside;
    makecontext(&inside, [] { synchronise(1, 700); }, 0);
    stand_in_wait = [] { return swapcontext(&inside, &outside) + 700; };
    swapcontext(&outside, &inside);
    stand_in_wait = NULL;
    synchronise(2, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, [](void *) { return swapcontext(&outside, &inside), (void *)NULL; }, NULL);
    pthread_join(thread, NULL);
}

static void allow_only_exit(void)
{
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter = {4, rules};
    failures += prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "fibers") == 0) {
        on_fibers();
    } else if (strcmp(argv[1], "exception") == 0) {
        stand_in_wait = []() -> int { throw 7; };
        try {
            synchronise(1, -1);
        } catch (int) {
        }
    } else if (strcmp(argv[1], "backtrace") == 0) {
        /* It must reach this function, main, and the start of the process. */
        stand_in_wait = [] { void *frames[64]; return int(backtrace(frames, 64) < 5); };
        synchronise(1, 0);
    } else if (strcmp(argv[1], "hang") == 0) {
        stand_in_wait = [] { puts("ready"); fflush(stdout); return getchar() * 0; };
        getchar();
        synchronise(1, 0);
    } else {
        allow_only_exit();
    }
    stand_in_wait = NULL;
    synchronise(3, 0);
    _exit(failures);
}
