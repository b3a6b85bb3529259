/* handoff KERNEL once|lines|fault|abort: launches once, or at each line of input, and exits with 7.
 * A second thread ticks, and sends the first a stream of signals if STORM is set.
 */
#include "runtime.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

volatile long ticks, launches;
static pthread_t launcher;

static void on_signal(int number) {}

__attribute__((noipa)) void ticked(void) {}

static void *tick(void *storm)
{
    for (;; usleep(500)) {
        ticks++;
        ticked();
        if (storm)
            pthread_kill(launcher, SIGUSR1);
    }
    return NULL;
}

/* The symbol of ns::matmul<float>(float *). */
void instance(float *out) __asm__("_ZN2ns6matmulIfEEvPT_");
void instance(float *out) { *out = 1; }

/* For a debugger to call. */
long wait_for_ticks(long count)
{
    for (long start = ticks; ticks < start + count;)
        usleep(1000);
    return launches;
}

__attribute__((noipa)) static void multiply(void *kernel)
{
    LAUNCH(kernel); /* the launch */
    printf("launch %ld is right\n", ++launches);
    fflush(stdout);
}

static void *work(void *arguments)
{
    char **argv = arguments;
    void *kernel = make_kernel(argv[1]);
    pthread_t ticker;
    pthread_setname_np(launcher = pthread_self(), "launcher");
    signal(SIGUSR1, on_signal);
    say("ready");
    pthread_create(&ticker, NULL, tick, getenv("STORM"));
    if (strcmp(argv[2], "lines"))
        multiply(kernel);
    else
        while (read_line())
            multiply(kernel);
    if (!strcmp(argv[2], "fault"))
        *(volatile int *)8 = 1; /* the fault */
    if (!strcmp(argv[2], "abort"))
        abort();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t worker;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_create(&worker, NULL, work, argv);
    pthread_join(worker, NULL);
    return 7;
}
