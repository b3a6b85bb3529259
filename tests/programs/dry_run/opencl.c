/* Queries about kernels and buffers, through the ICD loader. */
#include "calls.h"

static cl_kernel kernels[2];
static cl_mem buffer;

static void calls(void)
{
    uintptr_t size = WORD(output), value = WORD(output + 8);
    for (int index = 0; index < 2; index++) {
        uintptr_t kernel = WORD(kernels[index]);
        CALL(clGetKernelInfo, 32, 8, kernel, CL_KERNEL_FUNCTION_NAME, 0, 0, size);
        CALL(clGetKernelInfo, 32, 9100, kernel, CL_KERNEL_FUNCTION_NAME, 9050, value, size);
        CALL(clGetKernelInfo, 32, 16, kernel, CL_KERNEL_FUNCTION_NAME, 2, value, size);
        CALL(clGetKernelInfo, 32, 16, kernel, CL_KERNEL_NUM_ARGS, 8, value, size);
        for (int query = CL_KERNEL_ARG_ADDRESS_QUALIFIER; query <= CL_KERNEL_ARG_NAME; query++)
            for (int argument = 0; argument < 2; argument++)
                CALL(clGetKernelArgInfo, 32, 40, kernel, argument, query, 32, value, size);
    }
    CALL(clGetMemObjectInfo, 32, 16, WORD(buffer), CL_MEM_SIZE, 8, value, size);
    CALL(clGetKernelInfo, 32, 16, 0, CL_KERNEL_FUNCTION_NAME, 8, value, size);
}

int main(void)
{
    static char long_name[9001];
    kernels[0] = make_kernel("matmul");
    kernels[1] = make_kernel(memset(long_name, 'k', 9000));
    CHECK(kernels[0] && kernels[1]);
    CHECK(buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 0x123400, NULL, NULL));
    return list_and_make(calls);
}
