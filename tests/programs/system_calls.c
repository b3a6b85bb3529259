/* For each line of input, prints the nanoseconds that the quickest system call takes. */
#include "runtime.h"

#include <sys/syscall.h>
#include <time.h>

enum { BATCHES = 50, CALLS = 2000 };

int main(void)
{
    while (read_line()) {
        /* The best batch is the one that no interrupt and no other process disturbed. */
        double best = 1e9;
        for (int batch = 0; batch < BATCHES; batch++) {
            struct timespec from, to;
            clock_gettime(CLOCK_MONOTONIC, &from);
            for (int call = 0; call < CALLS; call++)
                syscall(SYS_getppid);
            clock_gettime(CLOCK_MONOTONIC, &to);
            double each = ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / CALLS;
            best = each < best ? each : best;
        }
        fprintf(stderr, "measured %d %f\n", BATCHES * CALLS, best);
    }
}
