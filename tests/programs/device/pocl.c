/* pocl KERNELS STEP...: runs the kernels of pocl.cl, and checks each result.
   A step is KERNEL,N or shapes,N,X,Y,Z with a block's size, where zeros leave it to the runtime.
   All steps are queued before the first runs, unless one is "finish". "twin" turns to the other queue. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define CHECK(condition) \
    if (!(condition)) \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), exit(1)

enum { MOST = 1 << 16 };

struct step {
    char name[16];
    int n;
    size_t global[3], local[3], offset[3];
    cl_mem out;
};

static cl_context context;
static cl_command_queue queues[2];
static cl_program program;

static void build(const char *path)
{
    static char source[MOST];
    cl_platform_id platform;
    cl_device_id device;
    FILE *file = fopen(path, "r");
    CHECK(file && fread(source, 1, sizeof source - 1, file) && !fclose(file));
    CHECK(!clGetPlatformIDs(1, &platform, NULL));
    CHECK(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    for (int index = 0; index < 2; index++)
        CHECK(queues[index] = clCreateCommandQueue(context, device, 0, NULL));
    CHECK(program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, NULL));
    CHECK(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
}

static int is(const struct step *step, const char *name)
{
    return !strcmp(step->name, name);
}

/* Shapes has 3 x 2 x 2 blocks at the offset 1,2,3; maybe has 2 of 3 x 2; the others 4 of 8. */
static void launch(struct step *step, cl_command_queue queue, cl_event *gate)
{
    static int zeros[MOST];
    size_t *local = step->local;
    for (int axis = 0; axis < 3; axis++) {
        if (is(step, "shapes"))
            step->offset[axis] = axis + 1;
        else
            local[axis] = (is(step, "maybe") ? (size_t[]){3, 2, 1} : (size_t[]){8, 1, 1})[axis];
        size_t blocks = is(step, "shapes") ? 2 + !axis : axis ? 1 : is(step, "maybe") ? 2 : 4;
        step->global[axis] = blocks * (local[axis] ?: 2);
    }
    cl_kernel kernel = clCreateKernel(program, step->name, NULL);
    step->out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    CHECK(!clSetKernelArg(kernel, 0, sizeof step->out, &step->out));
    CHECK(!clSetKernelArg(kernel, 1, sizeof step->n, &step->n));
    CHECK(!is(step, "sums") || !clSetKernelArg(kernel, 2, 8 * sizeof(int), NULL));
    CHECK(!clEnqueueNDRangeKernel(queue, kernel, 3, step->offset, step->global, local[0] ? local : NULL, !!gate, gate, NULL));
}

static int expected(const struct step *step, int index)
{
    int n = step->n, x = index % step->global[0], y = index / step->global[0] % step->global[1];
    int id = x + 1 + 100 * (y + 2) + 10000 * (index / step->global[0] / step->global[1] + 3);
    if (is(step, "shapes"))
        return 3 * (n * id + n * (n - 1) / 2) + 2 * id + 11;
    if (is(step, "sums"))
        return 8 * (x / 8 * 8 + n) + 28 + 10 * (x / 8 * 8 + (x + 1) % 8);
    if (is(step, "maybe"))
        return n > 2 ? (5 - x % 3 - 3 * y) * n : -1;
    return is(step, "spins") ? x + 1 : n;
}

static void check(const struct step *step)
{
    static int out[MOST];
    CHECK(!clEnqueueReadBuffer(queues[0], step->out, CL_TRUE, 0, sizeof out, out, 0, NULL, NULL));
    for (size_t index = 0; index < step->global[0] * step->global[1] * step->global[2]; index++)
        CHECK(out[index] == expected(step, index));
}

static void finish(cl_event *gate)
{
    puts("queued");
    fflush(stdout);
    CHECK(!clSetUserEventStatus(*gate, CL_COMPLETE) && !clFinish(queues[0]) && !clFinish(queues[1]));
    *gate = clCreateUserEvent(context, NULL);
}

int main(int argc, char **argv)
{
    struct step *steps = calloc(argc, sizeof *steps);
    /* That driver deadlocks on a user event. It runs each launch at once. */
    int is_basic = !strcmp(getenv("POCL_DEVICES") ?: "", "basic"), queue = 0;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    build(argv[1]);
    cl_event gate = clCreateUserEvent(context, NULL);
    for (struct step *step = steps + 2; step < steps + argc; step++) {
        size_t *local = step->local;
        sscanf(argv[step - steps], "%15[a-z],%d,%zu,%zu,%zu", step->name, &step->n, local, local + 1, local + 2);
        if (is(step, "finish"))
            finish(&gate);
        else if (is(step, "twin"))
            queue = !queue;
        else
            launch(step, queues[queue], is_basic ? NULL : &gate);
    }
    finish(&gate);
    for (struct step *step = steps; step < steps + argc; step++)
        if (step->out)
            check(step);
    puts("all is right");
}
