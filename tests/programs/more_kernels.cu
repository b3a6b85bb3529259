// A second source file, so that a program has several containers or compilation units.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

struct alignas(32) Wide {
    char byte;
};

// nvcc puts `wide` at offset 32 on sm_80, and at 16 on sm_90.
extern "C" __global__ void over_aligned(char *out, Wide wide) { *out = wide.byte; }

extern "C" __device__ __noinline__ int helper(int value) { return value * 3; }

extern "C" __global__ void second(unsigned *target, double amount) { *target = helper(amount); }

template <typename... Each> __global__ void gather(long *out, const Each *...sources) {
    *out = (0 + ... + *sources);
}
template __global__ void gather<long, char>(long *, const long *, const char *);
