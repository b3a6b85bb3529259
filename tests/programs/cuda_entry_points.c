/* Calls every launch function of libcuda once. */
#include "announce.h"

extern __typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
extern __typeof__(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
extern __typeof__(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
extern __typeof__(cuGraphLaunch) cuGraphLaunch_ptsz;

#define CALL(function, rest, ...) (EXPECT(#function, rest), function(__VA_ARGS__))
#define FULL NAMED("matmul(float*)") " " PRIMES_TEXT

int main(void)
{
    CUfunction f = make_kernel("_Z6matmulPf"), other = make_kernel("relu");
#ifndef NO_DEVICE
    /* A CUkernel may be passed for a CUfunction. */
    cuLibraryGetKernel((CUkernel *)&other, NULL, "relu");
#endif
    CALL(cuLaunchKernel, FULL, f, PRIMES, 17, STREAM, NULL, NULL);
    CALL(cuLaunchKernel_ptsz, FULL, f, PRIMES, 17, STREAM, NULL, NULL);
    CALL(cuLaunchCooperativeKernel, FULL, f, PRIMES, 17, STREAM, NULL);
    CALL(cuLaunchCooperativeKernel_ptsz, FULL, f, PRIMES, 17, STREAM, NULL);

    CUlaunchConfig config = {PRIMES, 17, STREAM};
    CALL(cuLaunchKernelEx, FULL, &config, f, NULL, NULL);
    CALL(cuLaunchKernelEx_ptsz, FULL, &config, f, NULL, NULL);
    CALL(cuLaunchKernelEx, NAMED("matmul(float*)") " null null null null", NULL, f, NULL, NULL);

    CUDA_LAUNCH_PARAMS list[] = {{f, PRIMES, 17, STREAM}, {other, 19, 23, 29, 31, 37, 41, 43, NULL}};
    CALL(cuLaunchCooperativeKernelMultiDevice, FULL, list, 2, 0);
    EXPECT("cuLaunchCooperativeKernelMultiDevice", NAMED("relu") " [19,23,29] [31,37,41] 43 0");

    CALL(cuLaunch, NAMED("matmul(float*)") " null null null null", f);
    CALL(cuLaunchGrid, NAMED("matmul(float*)") " [2,3,1] null null null", f, 2, 3);
    CALL(cuLaunchGridAsync, NAMED("matmul(float*)") " [2,3,1] null null " STREAM_TEXT, f, 2, 3, STREAM);

    /* A graph at a function's address must not get that function's name. */
#ifdef NO_DEVICE
#undef STREAM /* The real driver follows this one, even when it fails. */
#undef STREAM_TEXT
#define STREAM NULL
#define STREAM_TEXT "0"
#endif
    CALL(cuGraphLaunch, "null null null null " STREAM_TEXT, (CUgraphExec)f, STREAM);
    int is_alias = *(void *volatile[]){cuGraphLaunch} == *(void *volatile[]){cuGraphLaunch_ptsz};
    EXPECT(is_alias ? "cuGraphLaunch" : "cuGraphLaunch_ptsz", "null null null null " STREAM_TEXT);
    cuGraphLaunch_ptsz((CUgraphExec)f, STREAM);
}
