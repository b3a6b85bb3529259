// A kernel runs from the first answer until the next line of input, with half its lanes in a call.
#include <cstdio>
#include <unistd.h>

enum { BLOCKS = 2, THREADS = 48 };

__device__ __noinline__ void await(volatile int *flags, int id)
{
    while (!flags[0]) {}
}

extern "C" __global__ void spin(volatile int *flags, int *out)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    __syncthreads();
    flags[1] = 1;
    if (id % 2)
        await(flags, id);
    __syncthreads();
    out[id] = id;
}

int main()
{
    volatile int *flags;
    int *out, results[BLOCKS * THREADS];
    if (cudaHostAlloc((void **)&flags, 2 * sizeof *flags, cudaHostAllocMapped) || cudaMalloc(&out, sizeof results))
        return 1;
    flags[0] = flags[1] = 0;
    spin<<<BLOCKS, THREADS>>>(flags, out);
    while (!flags[1] && cudaStreamQuery(0) == cudaErrorNotReady)
        usleep(1000);
    printf("{\"pid\": %d}\n", getpid());
    fflush(stdout);
    getchar();
    flags[0] = 1;
    if (cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost))
        return 1;
    return results[BLOCKS * THREADS - 1] != BLOCKS * THREADS - 1;
}
