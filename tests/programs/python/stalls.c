/* The native half of service.py. It measures the service's stalls without the GIL. */
#include "../runtime.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static atomic_long longest, ticks, launches;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void note(long gap)
{
    for (long known = longest; gap > known && !atomic_compare_exchange_weak(&longest, &known, gap);)
        ;
}

static void *watch(void *unused)
{
    for (long before = now();; ticks++) {
        usleep(200);
        long after = now();
        note(after - before);
        before = after;
    }
    return unused;
}

void *start(void)
{
    pthread_t watcher;
    void *kernel = make_kernel("matmul");
    CHECK(pthread_create(&watcher, NULL, watch, NULL) == 0);
    return kernel;
}

void launch_matmul(void *kernel)
{
    volatile long started_at = now();
    LAUNCH(kernel);
    note(now() - started_at);
    launches++;
}

/* In nanoseconds, since the last call. Both threads first finish what they were in. */
long longest_stall(void)
{
    for (long tick = ticks, launch = launches; ticks < tick + 2 || launches < launch + 2;)
        usleep(1000);
    return atomic_exchange(&longest, 0);
}
