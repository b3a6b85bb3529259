/* Queries about functions and graphs. Without a device, each ends in an error code. */
#include "calls.h"

static void *handle;

static void calls(void)
{
    for (int null = 0; null < 2; null++) {
        uintptr_t asked = null ? 0 : WORD(handle);
        CALL(cuFuncGetName, 32, 8, WORD(output), asked);
        CALL(cuKernelGetName, 32, 8, WORD(output), asked);
        CALL(cuFuncGetParamInfo, 32, 16, asked, 0, WORD(output), WORD(output + 8));
        CALL(cuKernelGetParamInfo, 32, 16, asked, 0, WORD(output), WORD(output + 8));
        CALL(cuGraphGetNodes, 32, 8, asked, 0, WORD(output));
        CALL(cuGraphNodeGetType, 32, 8, asked, WORD(output));
        CALL(cuGraphKernelNodeGetParams, 32, 80, asked, WORD(output));
    }
    CALL(cuDriverGetVersion, 32, 4, WORD(output));
    CALL(cuGetErrorName, 32, 8, CUDA_ERROR_ILLEGAL_ADDRESS, WORD(output));
}

int main(void)
{
    handle = make_kernel("matmul");
    return list_and_make(calls);
}
