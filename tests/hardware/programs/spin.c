/* spin CUBIN MODE, on the driver API.
 * held: the kernel runs from the first answer until the next line of input.
 * burst: each round times launches that end at once. Their counts are 100, 200 and so on.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1)

#include "conformance_modules.h"

enum { BLOCKS = 2, THREADS = 48, LAUNCHES = 100, DEVICE_MAP = 2 };

int cuMemHostAlloc(volatile int **, size_t, unsigned);
int cuMemHostGetDevicePointer_v2(unsigned long *, volatile int *, unsigned);

static struct kernel spin;
static volatile int *flags;
static int results[BLOCKS * THREADS];

static void start(int count)
{
    pass_int(&spin, 2, count);
    CHECK(!launch(&spin, (size_t[]){BLOCKS * THREADS, 1}, (size_t[]){THREADS, 1}));
}

static void check(buffer out, int count)
{
    CHECK(!download(out, results, sizeof results));
    for (int id = 0; id < BLOCKS * THREADS; id++)
        CHECK(results[id] == id + count);
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
    char line[64];
    CHECK(argc == 3);
    setlinebuf(stdout);
    build(argv[1]);
    spin = kernel_named("spin");
    CHECK(!cuMemHostAlloc(&flags, 2 * sizeof *flags, DEVICE_MAP));
    CHECK(!cuMemHostGetDevicePointer_v2(spin.arguments, flags, 0));
    buffer out = pass(&spin, 1, results, sizeof results);
    flags[0] = !strcmp(argv[2], "burst"), flags[1] = 0;
    if (!flags[0]) {
        start(0);
        while (!flags[1])
            usleep(1000);
        printf("{\"pid\": %d}\n", getpid());
        getchar();
        flags[0] = 1;
        check(out, 0);
        return 0;
    }
    do {
        long long from = now();
        for (int index = 1; index <= LAUNCHES; index++)
            start(100 * index);
        long long each = (now() - from) / LAUNCHES;
        check(out, 100 * LAUNCHES);
        printf("{\"pid\": %d, \"ns\": %lld}\n", getpid(), each);
    } while (fgets(line, sizeof line, stdin));
}
