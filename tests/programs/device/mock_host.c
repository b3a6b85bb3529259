/* mock_host KERNELS MODE: runs a kernel on the mock accelerator, checks it, and prints "MODE is right".
 *
 * matmul, reduce, diverge, fault, wide: that kernel, once.
 * queued: matmul twice, with no wait between.
 * refused: a launch of matmul that the runtime refuses, and once `released` is set a good one.
 * stranger: the device's port answers root, and not another user.
 * reload: matmul, then the same from a module that is loaded anew.
 * spin: spin, which only a debugger can end, and behind it matmul.
 * service: matmul in a loop until the input ends. It answers each line with "pong".
 */
#include "mockacc.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) \
    fprintf(stderr, "line %d: %s is false (%s)\n", __LINE__, #condition, mockLastError()), exit(1)
#define MOCK(call) CHECK((call) == MOCK_SUCCESS)

enum { N = 16, BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS, WIDE = 132 * 2048 };

static mockModule module;
static volatile int released;

static mockKernel kernel_named(const char *name)
{
    mockKernel kernel;
    MOCK(mockModuleGetKernel(&kernel, module, name));
    return kernel;
}

static void *upload(const void *from, size_t bytes)
{
    void *address;
    MOCK(mockMalloc(&address, bytes));
    MOCK(mockCopyToDevice(address, from, bytes));
    return address;
}

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static float left[N * N], right[N * N];
static void *factors[3];
static mockKernel multiplier;

static void prepare_matmul(void)
{
    for (int index = 0; index < N * N; index++)
        left[index] = index * 0.5f, right[index] = index % 7;
    for (int index = 0; index < 3; index++)
        factors[index] = upload(index ? right : left, sizeof left);
    multiplier = kernel_named("matmul");
}

static int launch_matmul(unsigned block_x)
{
    int size = N;
    void *parameters[] = {&factors[0], &factors[1], &factors[2], &size};
    return mockLaunch(multiplier, 2, 2, 1, block_x, 8, 1, 0, 0, parameters); /* the matmul launch */
}

static void check_matmul(void)
{
    float product[N * N];
    MOCK(mockSynchronize());
    MOCK(mockCopyToHost(product, factors[2], sizeof product));
    MOCK(mockCopyToDevice(factors[2], right, sizeof right));
    for (int index = 0; index < N * N; index++) {
        float expected = 0;
        for (int k = 0; k < N; k++)
            expected += left[index / N * N + k] * right[k * N + index % N];
        CHECK(product[index] == expected);
    }
}

static void multiply(void)
{
    MOCK(launch_matmul(8));
    check_matmul();
}

/* Launches a kernel of `first`, if that is given, and of `numbers`, which it then reads back. */
static int run(const char *name, unsigned blocks, unsigned threads, void *first, int *numbers, int count)
{
    void *buffer = upload(numbers, count * sizeof(int)), *parameters[] = {&first, &buffer};
    MOCK(mockLaunch(kernel_named(name), blocks, 1, 1, threads, 1, 1, 0, 0, parameters + !first));
    say("launched");
    int result = mockSynchronize();
    MOCK(mockCopyToHost(numbers, buffer, count * sizeof(int)));
    MOCK(mockFree(buffer));
    return result;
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

static int port_answers(void)
{
    const uint64_t *number = dlsym(RTLD_DEFAULT, "mockDebugPort");
    struct sockaddr_un address = {AF_UNIX};
    int length = sprintf(address.sun_path + 1, "mockacc-%lx", *number), port = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(port, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0);
    send(port, "\xabSynchronize", 12, MSG_NOSIGNAL);
    return read(port, &(char){0}, 1) == 1;
}

int main(int argc, char **argv)
{
    static int numbers[WIDE];
    CHECK(argc == 3);
    const char *mode = argv[2];
    MOCK(strcmp(mode, "wide") ? mockInit(2, 128) : mockInit(132, 2048));
    MOCK(mockModuleLoad(&module, argv[1]));
    prepare_matmul();
    if (!strcmp(mode, "matmul")) {
        multiply();
    } else if (!strcmp(mode, "queued")) {
        MOCK(launch_matmul(8));
        multiply();
    } else if (!strcmp(mode, "refused")) {
        CHECK(launch_matmul(0) == MOCK_INVALID_VALUE);
        while (!released)
            usleep(1000);
        multiply();
    } else if (!strcmp(mode, "stranger")) {
        CHECK(port_answers());
        CHECK(seteuid(65534) == 0 && !port_answers());
    } else if (!strcmp(mode, "reload")) {
        multiply();
        MOCK(mockModuleUnload(module));
        MOCK(mockModuleLoad(&module, argv[1]));
        multiplier = kernel_named("matmul");
        multiply();
    } else if (!strcmp(mode, "reduce")) {
        int sums[BLOCKS] = {0}, weights[] = {3, -1, 4, 2};
        for (int index = 0; index < COUNT; index++)
            numbers[index] = index + 1;
        MOCK(run(mode, BLOCKS, THREADS, upload(numbers, COUNT * sizeof(int)), sums, BLOCKS));
        for (int index = 0; index < COUNT; index++)
            sums[index / THREADS] -= numbers[index] * weights[index % 4];
        for (int block = 0; block < BLOCKS; block++)
            CHECK(sums[block] == 0);
    } else if (!strcmp(mode, "diverge")) {
        MOCK(run(mode, BLOCKS, THREADS, NULL, numbers, COUNT));
        for (int id = 0; id < COUNT; id++)
            CHECK(numbers[id] == (id % THREADS >= 40 ? 0 : id % 32 < 8 ? 2 * id : -id));
    } else if (!strcmp(mode, "fault")) {
        CHECK(run(mode, BLOCKS, THREADS, NULL, numbers, COUNT) == MOCK_LAUNCH_FAILED);
        say(mockLastError());
        multiply();
    } else if (!strcmp(mode, "wide")) {
        MOCK(run(mode, WIDE / 256, 256, NULL, numbers, WIDE));
        for (int id = 0; id < WIDE; id++)
            CHECK(numbers[id] == (id % 32 < 16 ? 3 * id : id));
    } else if (!strcmp(mode, "spin")) {
        void *flag = upload((int[]){1, 0}, 2 * sizeof(int));
        MOCK(mockLaunch(kernel_named("spin"), 1, 1, 1, 1, 1, 1, 0, 0, (void *[]){&flag}));
        multiply();
    } else {
        CHECK(!strcmp(mode, "service"));
        serve();
    }
    printf("%s is right\n", mode);
}
