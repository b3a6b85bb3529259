/* Calls every launch function that this libamdhip64 has, once. */
#include "announce.h"

#include <dlfcn.h>
#include <signal.h>

/* Looked up by name, since each version has its own set. */
#define CALL_AS(api, symbol, rest, parameters, ...) \
    do { \
        int (*function) parameters = dlsym(RTLD_DEFAULT, symbol); \
        if (function) { \
            EXPECT(api, rest); \
            function(__VA_ARGS__); \
        } \
    } while (0)
#define CALL(api, ...) CALL_AS(api, api, __VA_ARGS__)

#define BY_STUB "matmul(float const*, float const*, float*, int) "
#define BY_HANDLE NAMED("softmax") " "
#define SIX unsigned, unsigned, unsigned, unsigned, unsigned, unsigned
#define STUB_CALL(shared) (void *, dim3, dim3, void *, shared, void *, void *, void *, int)
#define MODULE_CALL(shared) (void *, SIX, shared, void *, void *, void *, void *, void *, int)

/* Newer than Debian's header. */
struct runtime_config { dim3 grid, block; size_t shared; void *stream, *attributes; unsigned count; };
struct driver_config { unsigned shape[6], shared; void *stream, *attributes; unsigned count; };
struct function_launch { void *function; unsigned shape[6], shared; void *stream, **parameters; };

int main(void)
{
    void *stub = make_kernel("matmul"), *f = calloc(1, 4096);
    dim3 grid = {2, 3, 5}, block = {7, 11, 13};
#ifndef NO_DEVICE
    hipModuleGetFunction((hipFunction_t *)&f, NULL, "softmax");
#endif

#define STUB(api, shared) CALL(api, BY_STUB PRIMES_TEXT, STUB_CALL(shared), stub, grid, block, NULL, 17, STREAM, NULL, NULL, 0)
    STUB("hipLaunchKernel", size_t);
    STUB("hipLaunchKernel_spt", size_t);
    STUB("hipExtLaunchKernel", size_t);
    STUB("hipLaunchCooperativeKernel", unsigned);
    STUB("hipLaunchCooperativeKernel_spt", unsigned);

#define MODULE(api) CALL(api, BY_HANDLE PRIMES_TEXT, MODULE_CALL(unsigned), f, PRIMES, 17, STREAM, NULL, NULL, NULL, NULL, 0)
    MODULE("hipModuleLaunchKernel");
    MODULE("hipModuleLaunchCooperativeKernel");

    /* These count work-items. The last block of a row need not be full. */
#define EXT(api, symbol) CALL_AS(api, symbol, BY_HANDLE PRIMES_TEXT, MODULE_CALL(size_t), f, 14, 33, 64, 7, 11, 13, 17, STREAM, NULL, NULL, NULL, NULL, 0)
    EXT("hipExtModuleLaunchKernel", "hipExtModuleLaunchKernel");
    EXT("hipHccModuleLaunchKernel", "hipHccModuleLaunchKernel");
    EXT("hipExtModuleLaunchKernel", "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");
    EXT("hipHccModuleLaunchKernel", "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_");

    CALL("hipLaunchKernelExC", BY_STUB PRIMES_TEXT, (void *, void *, void *), &(struct runtime_config){grid, block, 17, STREAM}, stub, NULL);
    CALL("hipDrvLaunchKernelEx", BY_HANDLE PRIMES_TEXT, (void *, void *, void *, void *), &(struct driver_config){{PRIMES}, 17, STREAM}, f, NULL, NULL);

    hipLaunchParams list = {stub, grid, block, NULL, 17, STREAM};
    CALL("hipLaunchCooperativeKernelMultiDevice", BY_STUB PRIMES_TEXT, (void *, int, int), &list, 1, 0);
    CALL("hipExtLaunchMultiKernelMultiDevice", BY_STUB PRIMES_TEXT, (void *, int, int), &list, 1, 0);
    CALL("hipModuleLaunchCooperativeKernelMultiDevice", BY_HANDLE PRIMES_TEXT, (void *, int, int), &(struct function_launch){f, {PRIMES}, 17, STREAM}, 1, 0);

    CALL("hipLaunchByPtr", "relu(float*) null null null null", (void *), make_kernel("relu"));
    CALL("hipGraphLaunch", "null null null null " STREAM_TEXT, (void *, void *), f, STREAM);
    CALL("hipGraphLaunch_spt", "null null null null " STREAM_TEXT, (void *, void *), f, STREAM);

    /* The real one aborts without a device, once it has been entered. */
    signal(SIGABRT, _exit);
    CALL_AS("hipLaunchKernelGGLImpl", "_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv", BY_STUB PRIMES_TEXT, (void *, dim3 *, dim3 *, unsigned, void *, void *), stub, &grid, &block, 17, STREAM, NULL);
}
