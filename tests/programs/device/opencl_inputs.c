/* opencl_inputs [pending|listed|blocked]: launches matmul with every kind of memory, and checks
 * what the kernel found. Element i of `a` is i, unless a write of sevens comes first:
 * behind slow work on the launch's queue, on another queue that the launch waits for, or behind an
 * event that is set only after the launch.
 */
#include "../runtime.h"

/* These are newer than the version that runtime.h asks for. */
void *clSVMAlloc(cl_context, cl_ulong, size_t, cl_uint);
cl_int clSetKernelArgSVMPointer(cl_kernel, cl_uint, const void *);

/* More than one read takes. */
enum { COUNT = 5 << 20, SMALL = 1024 };

static const char *source =
    "kernel void matmul(global float *a, global float *part, global float *hidden, global float *svm,"
    "    global float *nothing, read_only image2d_t image, global float *sum, long stray) {"
    "  *sum = a[5] + part[5] + hidden[5] + svm[5]; }";

static void dawdle(void *unused)
{
    usleep(300000);
}

static cl_mem buffer(cl_mem_flags flags, float *values, size_t count)
{
    cl_mem made = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
    CHECK(made);
    return made;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    build("unused");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL) == 0);
    cl_kernel kernel = clCreateKernel(program, "matmul", NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);

    float *values = malloc(COUNT * sizeof *values), seven = 7, sum;
    for (int index = 0; index < COUNT; index++)
        values[index] = index;
    cl_mem a = buffer(0, values, COUNT), whole = buffer(0, values, SMALL), nothing = NULL;
    cl_mem hidden = buffer(CL_MEM_HOST_NO_ACCESS, values + 2000, SMALL), result = buffer(0, values, 1);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){1024, 400}, NULL);
    cl_mem image = clCreateImage2D(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, 4, 4, 0, NULL, NULL);
    float *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, SMALL * sizeof *svm, 0);
    CHECK(clEnqueueReadBuffer(queue, a, CL_TRUE, 3000 * sizeof *svm, SMALL * sizeof *svm, svm, 0, NULL, NULL) == 0);
    /* It is the address of something, but of no buffer. */
    void *arguments[] = {a, part, hidden, NULL, nothing, image, result, values};
    for (int index = 0; index < 8; index++)
        CHECK((index == 3 ? clSetKernelArgSVMPointer(kernel, index, svm) : clSetKernelArg(kernel, index, 8, arguments + index)) == 0);

    int is_listed = strcmp(mode, "listed") == 0, is_blocked = strcmp(mode, "blocked") == 0;
    cl_event gate = is_blocked ? clCreateUserEvent(context, NULL) : NULL, written;
    if (*mode) {
        cl_command_queue writer = is_listed ? other : queue;
        CHECK(clEnqueueNativeKernel(writer, dawdle, &seven, 4, 0, NULL, NULL, is_blocked, gate ? &gate : NULL, NULL) == 0);
        CHECK(clEnqueueFillBuffer(writer, a, &seven, 4, 0, 400, 0, NULL, &written) == 0);
        CHECK(clFlush(writer) == 0);
    }
    size_t one = 1;
    LAUNCHED(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, is_listed, is_listed ? &written : NULL, NULL)); /* the launch */
    if (gate) /* after the launch */
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE) == 0);
    CHECK(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL) == 0);
    CHECK(sum == (*mode ? 7 : 5) + 261 + 2005 + 3005);
    say("the sum is right");
}
