/* A buffer's life around a kernel with several kinds of arguments. With any argument, it sets
 * those and then waits for a line, after which it sets only the count again.
 */
#include "runtime.h"

int main(int argc, char **argv)
{
    make_kernel("warm_up");
    const char *source = "kernel void scale(global float *data, float factor, int count, local int *scratch) { data[0] = factor * count; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL) == 0);
    cl_kernel kernel = clCreateKernel(program, "scale", NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_int code, count = 6;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    CHECK(!clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &code));
    float factor = 2.5, result = 0;
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof factor, &factor);
    clSetKernelArg(kernel, 3, 128, NULL);
    if (argc > 1) {
        say("ready");
        read_line();
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    }
    clSetKernelArg(kernel, 2, sizeof count, &count);
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 8, sizeof result, &result, 0, NULL, NULL) == 0);
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL) == 0);
    CHECK(clFinish(queue) == 0);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL) == 0 && result == 15);
    CHECK(clFinish(NULL) != 0);
    clRetainMemObject(buffer);
    clReleaseMemObject(buffer);
    clReleaseMemObject(buffer);
}
