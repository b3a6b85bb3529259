// Kernels whose variables live in every kind of place. They are never run: a core is made around them.
struct Pair {
    int count;
    float weight;
};

struct Range {
    const float *data;
    long length;
    short step;
};

__constant__ int table[8];
__device__ long counter;
__device__ Pair pairs[3];
__managed__ int shared_with_host;

__device__ __forceinline__ float square(float side)
{
    float area = side * side;
    return area + sinf(side);
}

__device__ __forceinline__ float norm(float across, float down)
{
    float total = square(across);
    return total + square(down);
}

__device__ __noinline__ double leaf(double base, long power, bool negate, char mark)
{
    double result = 1;
    for (long turn = 0; turn < power; turn++)
        result *= base + mark;
    return negate ? -result : result;
}

__device__ __noinline__ float middle(Pair pair, const float *from, int depth)
{
    float kept[4];
    unsigned short small = depth * 3;
    for (int at = 0; at < 4; at++)
        kept[at] = norm(from[at], pair.weight);
    if (depth > 0)
        kept[depth & 3] += middle(pair, from + 1, depth - 1);
    double far = leaf(kept[small & 3], pair.count, depth & 1, small);
    return far + small + kept[depth & 3];
}

namespace ops {
template <typename T> __global__ void gather(T *out, Range range, Pair pair, unsigned char flag)
{
    __shared__ T tile[32];
    __shared__ Pair best;
    extern __shared__ int spare[];
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    long offset = (long)id * range.step;
    bool inside = offset < range.length;
    T *slot = &tile[threadIdx.x % 32];
    *slot = inside ? range.data[offset] : table[id % 8];
    best = pairs[id % 3];
    spare[id] = flag;
    __syncthreads();
    float mixed = middle(pair, range.data + id, flag);
    out[id] = norm(mixed, tile[31 - threadIdx.x % 32]) + best.weight + counter + spare[0] + shared_with_host;
}
template __global__ void gather<float>(float *, Range, Pair, unsigned char);
}

// More values are live across the call than there are registers, so some are spilled.
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16) F(17)
#define LOAD(N) double v##N = in[N * 64 + threadIdx.x];
#define ADD(N) +v##N
extern "C" __global__ void __maxnreg__(32) crowded(const double *in, double *out)
{
    EACH(LOAD)
    double scale = leaf(v0, 3, false, 'a');
    out[threadIdx.x] = scale * (0 EACH(ADD));
}
