/* A stand-in for libcuda that makes handles without a GPU.
 *
 * A kernel's name decides how asking for it goes: see `behave`. A launch with parameters runs the
 * demo's matmul on the processor. Any other launch returns an error if its arguments are damaged.
 */
#include "cuda.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, INVALID_HANDLE = 400, FUNCTION = 0xf00d, KERNEL = 0xbeef };
#define EXPORT __attribute__((noipa))
#define ALIAS(name, of) extern __typeof__(of) name __attribute__((alias(#of)))

struct function { int kind; char *name; };
struct kernel { int kind; long padding[5]; char *name; };

/* As with a real allocator, a handle made after an unload reuses an address. */
static __thread struct function *unloaded;

EXPORT CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    *out = unloaded ? unloaded : malloc(sizeof **out);
    unloaded = NULL;
    **out = (struct function){FUNCTION, strdup(name)};
    return 0;
}

EXPORT CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary library, const char *name)
{
    *out = malloc(sizeof **out);
    **out = (struct kernel){.kind = KERNEL, .name = strdup(name)};
    return 0;
}

/* Here a module is its one function. */
EXPORT CUresult cuModuleUnload(CUmodule module)
{
    unloaded = module;
    free(unloaded->name);
    return 0;
}

static void behave(const char *name)
{
    if (getenv("STAND_IN_LOG"))
        dprintf(2, "asked for %s\n", name);
    if (strstr(name, "sleeps"))
        for (;;) pause();
    if (strstr(name, "spins"))
        for (;;) __asm__ volatile("");
    if (strstr(name, "waits"))
        while (access(getenv("STAND_IN_GO"), F_OK) != 0) usleep(1000);

    /* A callee may change all of these. */
    unsigned rounding_up = 0x5f80;
    __asm__ volatile("ldmxcsr %0; xor %%r10d, %%r10d; xor %%r11d, %%r11d" ::"m"(rounding_up) : "r10", "r11");
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroall");

    if (strstr(name, "crashes"))
        *(volatile int *)8 = 0;
    if (strstr(name, "aborts"))
        abort();
}

EXPORT CUresult cuFuncGetName(const char **name, CUfunction function)
{
    if (function->kind != FUNCTION)
        return INVALID_HANDLE;
    behave(*name = function->name);
    return 0;
}

EXPORT CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    if (kernel->kind != KERNEL)
        return INVALID_HANDLE;
    behave(*name = kernel->name);
    return 0;
}

static CUresult multiply(void **parameters)
{
    float *a = *(float **)parameters[0], *b = *(float **)parameters[1], *c = *(float **)parameters[2];
    int n = *(int *)parameters[3];
    for (int index = 0; index < n * n; index++) {
        c[index] = 0;
        for (int k = 0; k < n; k++)
            c[index] += a[index / n * n + k] * b[k * n + index % n];
    }
    return 0;
}

EXPORT static CUresult launch(CUfunction function, SHAPE, void **parameters)
{
    if (function->kind != FUNCTION && function->kind != KERNEL)
        return INVALID_HANDLE;
    if (parameters)
        return multiply(parameters);
    return gx == 2 && gy == 3 && gz == 5 && bx == 7 ? 0 : INVALID_VALUE;
}

#define PASS gx, gy, gz, bx, by, bz, shared
/* Keeps a call from becoming a jump. */
#define RETURN(call) CUresult result = (call); __asm__ volatile(""); return result

EXPORT CUresult cuLaunchKernel(CUfunction f, SHAPE, CUstream stream, void **parameters, void **extra)
{
    RETURN(launch(f, PASS, parameters));
}

/* One export that calls another is still one launch. */
EXPORT CUresult cuLaunchKernel_ptsz(CUfunction f, SHAPE, CUstream stream, void **parameters, void **extra)
{
    RETURN(cuLaunchKernel(f, PASS, stream, parameters, extra));
}

#define SUCCEEDS(name, ...) EXPORT CUresult name(__VA_ARGS__) { return 0; }
SUCCEEDS(cuLaunchCooperativeKernel, CUfunction f, SHAPE, CUstream stream, void **parameters)
SUCCEEDS(cuLaunchCooperativeKernel_ptsz, CUfunction f, SHAPE, CUstream stream, void **parameters)
SUCCEEDS(cuLaunchKernelEx, const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra)
SUCCEEDS(cuLaunchKernelEx_ptsz, const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra)
SUCCEEDS(cuLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags)
SUCCEEDS(cuLaunchGrid, CUfunction f, int width, int height)
SUCCEEDS(cuLaunchGridAsync, CUfunction f, int width, int height, CUstream stream)
SUCCEEDS(cuGraphLaunch, CUgraphExec graph, CUstream stream)
/* Two names for one address are one launch too. */
ALIAS(cuGraphLaunch_ptsz, cuGraphLaunch);

/* It changes no register, so that its caller can see whether anyone else did. */
__attribute__((naked)) CUresult cuLaunch(CUfunction f)
{
    __asm__("push %rbp; pop %rbp; ret");
}

/* What the demo needs besides. */
SUCCEEDS(cuInit, unsigned flags)
SUCCEEDS(cuDeviceGet, int *device, int ordinal)
SUCCEEDS(cuDevicePrimaryCtxRetain, void **context, int device)
SUCCEEDS(cuCtxSetCurrent, void *context)
SUCCEEDS(cuModuleLoadData, CUmodule *module, const void *image)

CUresult cuDeviceGetName(char *name, int size, int device)
{
    return snprintf(name, size, "a stand-in") < 0;
}

CUresult cuMemAlloc_v2(void **pointer, size_t bytes)
{
    return !(*pointer = malloc(bytes));
}

CUresult cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return 0;
}
ALIAS(cuMemcpyDtoH_v2, cuMemcpyHtoD_v2);
