/* launch_burst THREADS LAUNCHES [SECONDS]: the threads start together, with one handle, and each
 * launches flat out until either limit. Prints the total, and the nanoseconds that one took.
 */
#include "runtime.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static void *kernel;
static long limit;
static double seconds;
static atomic_long total;
static pthread_barrier_t start;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *burst(void *unused)
{
    pthread_barrier_wait(&start);
    long count = 0;
    for (double end = now() + seconds; count < limit && (count % 256 || now() < end); count++)
        LAUNCH(kernel);
    total += count;
    return NULL;
}

int main(int argc, char **argv)
{
    int count = atoi(argv[1]);
    pthread_t threads[count];
    limit = atol(argv[2]);
    seconds = argc > 3 ? atof(argv[3]) : 1e9;
    kernel = make_kernel("matmul");
    pthread_barrier_init(&start, NULL, count);
    double began = now();
    for (int index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, burst, NULL);
    for (int index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
    fprintf(stderr, "measured %ld %f\n", total, (now() - began) * 1e9 * count / total);
}
