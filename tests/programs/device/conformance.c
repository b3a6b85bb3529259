/* conformance KERNELS MODE: what mock_host does in the modes that both have, on OpenCL, CUDA or HIP.
 * exec: matmul, and then the same in a new image of the program.
 * reload: on CUDA, matmul before and after its module is replaced.
 * parent: matmul in a child, and then here.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1)

#if defined CUDA || defined HIP
#include "conformance_modules.h"
#else
#include "conformance_opencl.h"
#endif

enum { N = 16, BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS };

static volatile int released;
static struct kernel multiplier;
static buffer factors[3];
static float left[N * N], right[N * N];

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static int launch_matmul(size_t block_x)
{
    return launch(&multiplier, (size_t[]){N, N}, (size_t[]){block_x, 8});
}

static void check_matmul(void)
{
    float product[N * N];
    CHECK(!download(factors[2], product, sizeof product));
    CHECK(!upload(factors[2], right, sizeof right));
    for (int index = 0; index < N * N; index++) {
        float expected = 0;
        for (int k = 0; k < N; k++)
            expected += left[index / N * N + k] * right[k * N + index % N];
        CHECK(product[index] == expected);
    }
}

static void multiply(void)
{
    CHECK(!launch_matmul(8));
    check_matmul();
}

static void run(struct kernel *kernel, int index, int *numbers, size_t bytes)
{
    buffer result = pass(kernel, index, numbers, bytes);
    CHECK(!launch(kernel, (size_t[]){COUNT, 1}, (size_t[]){THREADS, 1}));
    CHECK(!download(result, numbers, bytes));
}

static void serve(void)
{
    multiply();
    say("ready");
    for (char byte;; multiply()) {
        if (poll(&(struct pollfd){.events = POLLIN}, 1, 5) < 1)
            continue;
        if (read(0, &byte, 1) < 1)
            return;
        if (byte == '\n')
            multiply(), say("pong");
    }
}

int main(int argc, char **argv)
{
    int numbers[COUNT], sums[BLOCKS] = {0}, weights[] = {3, -1, 4, 2};
    CHECK(argc == 3);
    const char *mode = argv[2];
    build(argv[1]);
    for (int index = 0; index < COUNT; index++)
        left[index] = index * 0.5f, right[index] = index % 7, numbers[index] = index + 1;
    multiplier = kernel_named("matmul");
    for (int index = 0; index < 3; index++)
        factors[index] = pass(&multiplier, index, index ? right : left, sizeof left);
    pass_int(&multiplier, 3, N);
    if (!strcmp(mode, "matmul")) {
        multiply();
    } else if (!strcmp(mode, "exec")) {
        multiply();
        CHECK(execl(argv[0], argv[0], argv[1], "matmul", NULL) == 0);
    } else if (!strcmp(mode, "parent")) {
        int status;
        if (!fork())
            _exit(execl(argv[0], argv[0], argv[1], "matmul", NULL));
        CHECK(wait(&status) > 0 && status == 0);
        multiply();
#ifdef CUDA
    } else if (!strcmp(mode, "reload")) {
        multiply();
        CHECK(!cuModuleUnload(module));
        build(argv[1]);
        multiplier.handle = kernel_named("matmul").handle;
        multiply();
#endif
    } else if (!strcmp(mode, "queued")) {
        CHECK(!launch_matmul(8));
        multiply();
    } else if (!strcmp(mode, "refused")) {
        CHECK(launch_matmul(REFUSED_WIDTH) == REFUSAL);
        while (!released)
            usleep(1000);
        multiply();
    } else if (!strcmp(mode, "reduce")) {
        struct kernel kernel = kernel_named(mode);
        pass(&kernel, 0, numbers, sizeof numbers);
        run(&kernel, 1, sums, sizeof sums);
        for (int index = 0; index < COUNT; index++)
            sums[index / THREADS] -= numbers[index] * weights[index % 4];
        for (int block = 0; block < BLOCKS; block++)
            CHECK(sums[block] == 0);
    } else if (!strcmp(mode, "fault")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        struct kernel kernel = kernel_named(mode);
        run(&kernel, 0, numbers, sizeof numbers);
    } else {
        CHECK(!strcmp(mode, "service"));
        serve();
    }
    printf("%s is right\n", mode);
}
