// It runs until the host sets the first flag, with half its lanes in a call.
__device__ __noinline__ void await(volatile int *flags, int id)
{
    while (!flags[0]) {}
}

extern "C" __global__ void spin(volatile int *flags, int *out, int count)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    __syncthreads();
    if (id == 81)
        flags[1] = 1;
    if (id & 1)
        await(flags, id);
    __syncthreads();
    out[id] = id + count;
}
