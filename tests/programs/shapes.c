/* Launches matmul with grids of 1 to 8 blocks across, in every way that the runtime has of giving
 * a shape, each time after a launch of relu.
 */
#include "runtime.h"

int main(void)
{
    void *matmul = make_kernel("matmul"), *relu = make_kernel("relu");
    for (size_t x = 1; x <= 8; x++) {
        void *stream __attribute__((unused)) = (void *)(x << 32);
        LAUNCH(relu);
#if defined CUDA
        cuLaunchKernel(matmul, x, 3, 1, 7, x, 1, 16 * x, stream, NULL, NULL);
        cuLaunchKernelEx(&(CUlaunchConfig){x, 3, 1, 7, x, 1, 16 * x, stream}, matmul, NULL, NULL);
        cuLaunchCooperativeKernelMultiDevice(&(CUDA_LAUNCH_PARAMS){matmul, x, 3, 1, 7, x, 1, 16 * x, stream}, 1, 0);
        cuLaunchGrid(matmul, x, 3);
#elif defined HIP
        int hipExtModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, void *, void *, void *);
        void *function;
        hipModuleGetFunction((void *)&function, NULL, "matmul");
        hipLaunchKernel(matmul, (dim3){x, 3, 1}, (dim3){7, x, 1}, NULL, 16 * x, stream);
        hipExtModuleLaunchKernel(function, 7 * x - 1, 3 * x, 1, 7, x, 1, 16 * x, stream, NULL, NULL);
#else
        prepare(matmul);
        clEnqueueNDRangeKernel(queue, matmul, 2, NULL, (size_t[]){7 * x, 3}, (size_t[]){7, 1}, 0, NULL, NULL);
        clEnqueueNDRangeKernel(queue, matmul, 1, NULL, (size_t[]){x}, NULL, 0, NULL, NULL);
        clFinish(queue);
#endif
    }
}
