/* Launches a kernel that is built without -cl-kernel-arg-info, so that its parameters are unknown. */
#include "../runtime.h"

float factor = 3;

int main(void)
{
    make_kernel("warm_up");
    const char *source = "kernel void scale(global float *data, float factor) { data[0] = factor; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-mad-enable", NULL, NULL) == 0);
    cl_kernel kernel = clCreateKernel(program, "scale", NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clSetKernelArg(kernel, 1, sizeof factor, &factor);
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL) == 0);
    return clFinish(queue);
}
