/* The OpenCL part of runtime.h. Each kernel really runs, and its result is checked. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { WORK_ITEMS = 14 * 3 * 5 };
static cl_context context;
static cl_device_id device;
static __thread cl_command_queue queue;
static __thread cl_mem counter;

static cl_program build(const char *name)
{
    if (!context) {
        cl_platform_id platforms[8];
        cl_uint count = 0;
        CHECK(clGetPlatformIDs(8, platforms, &count) == 0);
        for (cl_uint index = 0; index < count && !device; index++)
            clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
        CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    }
    char *source;
    CHECK(asprintf(&source, "kernel void %s(global int *count) { atomic_inc(count); }", name) > 0);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) == 0);
    return program;
}

HELPER void *make_kernel(const char *name)
{
    return clCreateKernel(build(name), name, NULL);
}

static void prepare(cl_kernel kernel)
{
    int zero = 0;
    if (!queue) {
        queue = clCreateCommandQueue(context, device, 0, NULL);
        counter = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof zero, NULL, NULL);
    }
    CHECK(clEnqueueWriteBuffer(queue, counter, CL_TRUE, 0, sizeof zero, &zero, 0, NULL, NULL) == 0);
    CHECK(clSetKernelArg(kernel, 0, sizeof counter, &counter) == 0);
}

static int work_items_run(void)
{
    int count;
    CHECK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL) == 0);
    return count;
}

#define LAUNCH(kernel) \
    do { \
        prepare(kernel); \
        size_t global[] = {14, 3, 5}, local[] = {7, 1, 1}; \
        LAUNCHED(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, NULL)); \
        CHECK(work_items_run() == WORK_ITEMS); \
    } while (0)
#define FREE_KERNEL(kernel) clReleaseKernel(kernel)
