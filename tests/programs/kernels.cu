// Kernels with every sort of parameter, for nvcc and hipcc. They are compiled, never run.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#else
#include <cuda_fp16.h>
#endif
#include <stdint.h>

struct Pair {
    int first;
    float second;
};

// At offsets 0, 8, 12 and 16. The C++ form is _ZN3ops5scaleEPffi4Pair.
extern "C" __global__ void scale(float *data, float factor, int count, Pair pair) {
    if ((int)threadIdx.x < count) data[threadIdx.x] = data[threadIdx.x] * factor + pair.second;
}

namespace ops {

__global__ void scale(float *data, float factor, int count, Pair pair) {
    if ((int)threadIdx.x < count) data[threadIdx.x] = data[threadIdx.x] * factor + pair.first;
}

template <typename T, int N> struct Array {
    T items[N];
};

template <typename T, int N> __global__ void fill(T *out, Array<T, N> values, T last) {
    out[threadIdx.x] = threadIdx.x < N ? values.items[threadIdx.x] : last;
}
template __global__ void fill<short, 3>(short *, Array<short, 3>, short);
template __global__ void fill<double, 5>(double *, Array<double, 5>, double);

template <typename... Rest> __global__ void sum(double *out, Rest... rest) {
    *out = (0.0 + ... + rest);
}
template __global__ void sum<>(double *);
template __global__ void sum<char, long, float>(double *, char, long, float);

} // namespace ops

extern "C" __global__ void nothing() {}

__global__ void scalars(bool flag, double wide, signed char tiny, unsigned short small, __half half,
                        float4 quad, uint64_t big, const int *__restrict__ in, float *out) {
    *out = flag + wide + tiny + small + __half2float(half) + quad.w + big + *in;
}

enum class Mode : short { Off = -1, On = 1 };
struct Empty {};
struct alignas(16) Aligned {
    char byte;
};
typedef float Real;

extern "C" __global__ void odd(char first, Aligned aligned, Empty empty, Mode mode, int, Real real,
                               float (*rows)[4], size_t count, uint2 two) {
    rows[count][0] = first + aligned.byte + (int)mode + real + two.y;
}

// More than the 4 KB that older formats could describe.
extern "C" __global__ void large(char before, ops::Array<int, 5000> table, int *out) {
    *out = before + table.items[threadIdx.x];
}

namespace {
template <typename Function> __global__ void each(int count, Function function) {
    if ((int)threadIdx.x < count) function(threadIdx.x);
}
} // namespace

struct Clear {
    float *data;
    __device__ void operator()(int index) const { data[index] = 0; }
};

int main() {
    float *data = nullptr;
    each<<<1, 32>>>(32, Clear{data});
    each<<<1, 32>>>(32, [=] __device__(int index) { data[index] = 1; });
}
