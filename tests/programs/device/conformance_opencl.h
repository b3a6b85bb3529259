/* The runtime's side of conformance.c, on OpenCL. KERNELS is source. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { REFUSED_WIDTH = 5, REFUSAL = CL_INVALID_WORK_GROUP_SIZE };

typedef cl_mem buffer;
struct kernel {
    cl_kernel handle;
};

static cl_context context;
static cl_command_queue queue;
static cl_program program;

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

static struct kernel kernel_named(const char *name)
{
    return (struct kernel){clCreateKernel(program, name, NULL)};
}

static buffer pass(struct kernel *kernel, int index, void *data, size_t bytes)
{
    buffer copy = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
    CHECK(!clSetKernelArg(kernel->handle, index, sizeof copy, &copy));
    return copy;
}

static void pass_int(struct kernel *kernel, int index, int value)
{
    CHECK(!clSetKernelArg(kernel->handle, index, sizeof value, &value));
}

static int launch(struct kernel *kernel, size_t items[2], size_t block[2])
{
    return clEnqueueNDRangeKernel(queue, kernel->handle, items[1] > 1 ? 2 : 1, NULL, items, block, 0, NULL, NULL);
}

static int download(buffer from, void *to, size_t bytes)
{
    return clEnqueueReadBuffer(queue, from, CL_TRUE, 0, bytes, to, 0, NULL, NULL);
}

static int upload(buffer to, void *from, size_t bytes)
{
    return clEnqueueWriteBuffer(queue, to, CL_TRUE, 0, bytes, from, 0, NULL, NULL);
}
