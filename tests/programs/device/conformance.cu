// The kernels of conformance.cl for nvcc and hipcc, with the same names and the same marked lines.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

__constant__ int weights[4] = {3, -1, 4, 2};

__device__ __attribute__((noinline)) float product(float x, float y)
{
    float result = x * y; // in product
    return result;
}

extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x; // first of matmul
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) // the loop
        sum += product(a[row * n + k], b[k * n + column]); // the call
    c[row * n + column] = sum; // the store
}

extern "C" __global__ void reduce(const int *values, int *sums)
{
    __shared__ int partial[64];
    int own[2];
    int lane = threadIdx.x;
    own[0] = values[blockIdx.x * blockDim.x + threadIdx.x];
    own[1] = weights[lane % 4];
    partial[lane] = own[0] * own[1]; // fills partial
    __syncthreads(); // first barrier
    for (int width = blockDim.x / 2; width > 0; width /= 2) { // halves
        if (lane < width)
            partial[lane] += partial[lane + width]; // adds a pair
        __syncthreads();
    }
    if (lane == 0)
        sums[blockIdx.x] = partial[0]; // stores the sum
}

extern "C" __global__ void fault(int *out)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    long index = id;
    if (blockIdx.x == 2 && threadIdx.x == 37)
        index = 1L << 50;
    out[index] = id; // the bad store
}
