/* One kernel with a little of all that a debugger shows. Launched as 2 blocks of 48 threads. */
struct Pair {
    int first;
    float second;
};

__constant__ int weights[4] = {2, 3, 5, 7};
__device__ int marker = 0x5eed;

static __device__ __forceinline__ void linger(long long nanoseconds)
{
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
}

extern "C" __device__ __noinline__ int fetch(const int *source, int index, const int *history)
{
    int weight = weights[index % 4];
    int value = source[index];
    return value * weight + history[index % 8];
}

/* Only odd lanes read `odd`, so a bad pointer there faults in a call, in a divergent warp. */
extern "C" __global__ void blend(int *out, const int *odd, Pair pair, long long nanoseconds)
{
    __shared__ int tile[48];
    int history[8];
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    for (int age = 0; age < 8; age++)
        history[age] = index * 10 + age;
    tile[threadIdx.x] = 1000 + index;
    __syncthreads();
    int value;
    if (index % 2)
        value = fetch(odd, index, history);
    else
        value = tile[47 - threadIdx.x];
    linger(nanoseconds);
    out[index] = value + pair.first + marker;
}

extern "C" __global__ void store_late(int *out, int value, long long nanoseconds)
{
    linger(nanoseconds);
    *out = value;
}
