/* conformance KERNELS MODE: what mock_host does in the modes that both have, on OpenCL.
 * exec: matmul, and then the same in a new image of the program.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1)

enum { N = 16, BLOCKS = 4, THREADS = 64, COUNT = BLOCKS * THREADS };

static volatile int released;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel multiplier;
static cl_mem factors[3];
static float left[N * N], right[N * N];

static void build(const char *path)
{
    static char source[1 << 16];
    cl_platform_id platform;
    cl_device_id device;
    FILE *file = fopen(path, "r");
    CHECK(file && fread(source, 1, sizeof source - 1, file) && !fclose(file));
    CHECK(!clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    CHECK(queue = clCreateCommandQueue(context, device, 0, NULL));
    CHECK(program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, NULL));
    CHECK(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
}

static cl_mem pass(cl_kernel kernel, int index, void *data, size_t bytes)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
    CHECK(!clSetKernelArg(kernel, index, sizeof buffer, &buffer));
    return buffer;
}

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static int launch_matmul(size_t block_x)
{
    size_t global[] = {N, N}, local[] = {block_x, 8};
    return clEnqueueNDRangeKernel(queue, multiplier, 2, NULL, global, local, 0, NULL, NULL);
}

static void check_matmul(void)
{
    float product[N * N];
    CHECK(!clEnqueueReadBuffer(queue, factors[2], CL_TRUE, 0, sizeof product, product, 0, NULL, NULL));
    CHECK(!clEnqueueWriteBuffer(queue, factors[2], CL_TRUE, 0, sizeof right, right, 0, NULL, NULL));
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

static void run(cl_kernel kernel, int index, int *numbers, size_t bytes)
{
    cl_mem buffer = pass(kernel, index, numbers, bytes);
    CHECK(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){COUNT}, &(size_t){THREADS}, 0, NULL, NULL));
    CHECK(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, numbers, 0, NULL, NULL));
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
    multiplier = clCreateKernel(program, "matmul", NULL);
    for (int index = 0; index < 3; index++)
        factors[index] = pass(multiplier, index, index ? right : left, sizeof left);
    CHECK(!clSetKernelArg(multiplier, 3, sizeof(int), &(int){N}));
    if (!strcmp(mode, "matmul")) {
        multiply();
    } else if (!strcmp(mode, "exec")) {
        multiply();
        CHECK(execl(argv[0], argv[0], argv[1], "matmul", NULL) == 0);
    } else if (!strcmp(mode, "queued")) {
        CHECK(!launch_matmul(8));
        multiply();
    } else if (!strcmp(mode, "refused")) {
        CHECK(launch_matmul(5) == CL_INVALID_WORK_GROUP_SIZE);
        while (!released)
            usleep(1000);
        multiply();
    } else if (!strcmp(mode, "reduce")) {
        cl_kernel kernel = clCreateKernel(program, mode, NULL);
        pass(kernel, 0, numbers, sizeof numbers);
        run(kernel, 1, sums, sizeof sums);
        for (int index = 0; index < COUNT; index++)
            sums[index / THREADS] -= numbers[index] * weights[index % 4];
        for (int block = 0; block < BLOCKS; block++)
            CHECK(sums[block] == 0);
    } else if (!strcmp(mode, "fault")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        run(clCreateKernel(program, mode, NULL), 0, numbers, sizeof numbers);
    } else {
        CHECK(!strcmp(mode, "service"));
        serve();
    }
    printf("%s is right\n", mode);
}
