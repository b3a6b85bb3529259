/* timed_calls WHAT: prints the median time of one call, in batches that any tracer keeps up with.
 *   launch   of a kernel with four arguments    deep    the same, under 32 KiB of stack
 *   sync     a wait for nothing                 first   the first launch of a handle made before a line is read
 */
#include "runtime.h"

#include <time.h>

enum { BATCHES = 101, BATCH = 50 };
static void *kernels[BATCHES];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void call(const char *what, int batch)
{
#ifdef CUDA
    long value = 0;
    if (*what == 's')
        cuStreamSynchronize(NULL);
    else
        cuLaunchKernel(kernels[*what == 'f' ? batch : 0], 2, 3, 5, 7, 1, 1, 0, NULL, (void *[]){&value, &value, &value, &value}, NULL);
#else
    if (*what == 's')
        CHECK(clFinish(queue) == 0);
    else
        CHECK(clEnqueueTask(queue, kernels[batch], 0, NULL, NULL) == 0);
#endif
}

int main(int argc, char **argv)
{
    const char *what = argv[1];
    int size = *what == 'f' ? 1 : BATCH, depth = *what == 'd' ? 32 << 10 : 1;
    char stack[depth];
    __asm__ volatile("" ::"r"(memset(stack, 1, depth)) : "memory");
#ifdef CUDA
    for (int batch = 0; batch < BATCHES; batch++)
        kernels[batch] = make_kernel("told");
#else
    cl_program program = build("told");
    for (int batch = 0; batch < BATCHES; batch++)
        prepare(kernels[batch] = clCreateKernel(program, "told", NULL));
    void *warm_up = make_kernel("warm_up");
    LAUNCH(warm_up);
#endif
    say("ready");
    read_line();
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++, usleep(5000)) {
        double began = now();
        for (int index = 0; index < size; index++)
            call(what, batch);
        times[batch] = (now() - began) / size;
    }
    qsort(times, BATCHES, sizeof *times, compare);
    fprintf(stderr, "measured %d %f\n", BATCHES * size, times[BATCHES / 2]);
}
