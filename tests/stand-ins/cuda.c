/* A stand-in for libcuda that makes handles without a GPU.
 *
 * With STAND_IN_OPAQUE set, its name functions make a system call, so only a call in the process
 * can get a name; the kernel's name then decides how that goes: see `behave`. A launch of matmul
 * with parameters runs the demo's product on the processor. Any other launch returns an error if
 * its arguments are damaged.
 */
#include "cuda.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"
#include "streams.h"

enum { FUNCTION = 0xf00d, KERNEL = 0xbeef };
#define ALIAS(name, of) extern __typeof__(of) name __attribute__((alias(#of)))

struct function { int kind; char *name; };
struct kernel { int kind; long padding[5]; char *name; };

/* As with a real allocator, a handle made after an unload reuses an address. */
static __thread struct function *unloaded;

static int is_opaque;

__attribute__((constructor)) static void configure(void)
{
    is_opaque = getenv("STAND_IN_OPAQUE") != NULL;
}

EXPORT static CUfunction new_function(const char *name)
{
    CUfunction function = unloaded ? unloaded : malloc(sizeof *function);
    unloaded = NULL;
    *function = (struct function){FUNCTION, strdup(name)};
    return function;
}

/* Like the private ways in which NVIDIA's own libraries get their handles. */
EXPORT CUfunction stand_in_function(const char *name)
{
    return new_function(name);
}

EXPORT CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    if (strcmp(name, "missing") == 0)
        return 500;
    *out = new_function(name);
    return 0;
}

EXPORT CUresult cuKernelGetFunction(CUfunction *out, CUkernel kernel)
{
    *out = new_function(kernel->name);
    return 0;
}

EXPORT CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = calloc(1, sizeof(struct function));
    return 0;
}

EXPORT CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    *module = calloc(1, sizeof(struct function));
    return access(path, R_OK) ? 301 : 0;
}

static int has_launched;

/* It knows the parameters of only three kernels. As in the real driver, a question about one that
 * is "lazy" loads it, unless a launch has done so. */
static CUresult describe(const char *name, size_t index, size_t *offset, size_t *size)
{
    static const size_t offsets[] = {0, 8, 12, 16, 24};
    if (strcmp(name, "lazy") == 0 && !has_launched)
        getppid();
    if (strcmp(name, "told") != 0 && strcmp(name, "lazy") != 0)
        return strcmp(name, "bare") == 0 ? INVALID_VALUE : 801;
    if (index >= 4)
        return INVALID_VALUE;
    *offset = offsets[index];
    *size = offsets[index + 1] - offsets[index];
    return 0;
}

EXPORT CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return function->kind == FUNCTION ? describe(function->name, index, offset, size) : INVALID_HANDLE;
}

EXPORT CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return kernel->kind == KERNEL ? describe(kernel->name, index, offset, size) : INVALID_HANDLE;
}

EXPORT CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary library, const char *name)
{
    *out = malloc(sizeof **out);
    **out = (struct kernel){.kind = KERNEL, .name = strdup(name)};
    return 0;
}

/* A function may stand for its module. */
EXPORT CUresult cuModuleUnload(CUmodule module)
{
    unloaded = module;
    free(unloaded->name);
    return 0;
}

static void behave(const char *name)
{
    if (!is_opaque)
        return;
    getppid();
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

struct kernel_node { void *function; unsigned grid[3], block[3], shared; void *parameters, *extra, *kernel, *context; };

EXPORT static CUresult launch(CUfunction function, SHAPE, CUstream stream, void **parameters)
{
    if (function->kind != FUNCTION && function->kind != KERNEL)
        return INVALID_HANDLE;
    if (!has_launched)
        has_launched = 1;
    if (capture(stream, &(struct kernel_node){function, {gx, gy, gz}, {bx, by, bz}, shared}, 72))
        return 0;
    if (parameters && function->kind == FUNCTION && strcmp(function->name, "matmul") == 0)
        return multiply(parameters);
    return gx == 2 && gy == 3 && gz == 5 && bx == 7 ? 0 : INVALID_VALUE;
}

#define PASS gx, gy, gz, bx, by, bz, shared

EXPORT CUresult cuLaunchKernel(CUfunction f, SHAPE, CUstream stream, void **parameters, void **extra)
{
    RETURN(launch(f, PASS, stream, parameters));
}

/* One export that calls another is still one launch. */
EXPORT CUresult cuLaunchKernel_ptsz(CUfunction f, SHAPE, CUstream stream, void **parameters, void **extra)
{
    RETURN(cuLaunchKernel(f, PASS, stream, parameters, extra));
}

SUCCEEDS(cuLaunchCooperativeKernel, CUfunction f, SHAPE, CUstream stream, void **parameters)
SUCCEEDS(cuLaunchKernelEx, const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra)
SUCCEEDS(cuLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS *list, unsigned count, unsigned flags)
SUCCEEDS(cuLaunchGrid, CUfunction f, int width, int height)
SUCCEEDS(cuLaunchGridAsync, CUfunction f, int width, int height, CUstream stream)
SUCCEEDS(cuGraphLaunch, CUgraphExec graph, CUstream stream)
/* Two names for one address are one launch too. */
ALIAS(cuGraphLaunch_ptsz, cuGraphLaunch);

/* So is one that jumps to another, at once or after some work of its own. */
EXPORT CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction f, void **parameters, void **extra)
{
    return cuLaunchKernelEx(config, f, parameters, extra);
}

EXPORT CUresult cuLaunchCooperativeKernel_ptsz(CUfunction f, SHAPE, CUstream stream, void **parameters)
{
    return f ? cuLaunchCooperativeKernel(f, PASS, stream, parameters) : INVALID_HANDLE;
}

/* It changes no register, so that its caller can see whether anyone else did. */
__attribute__((naked)) CUresult cuLaunch(CUfunction f)
{
    __asm__("push %rbp; pop %rbp; ret");
}

/* What the demo needs besides. */
SUCCEEDS(cuInit, unsigned flags)
SUCCEEDS(cuDeviceGet, int *device, int ordinal)

EXPORT CUresult cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = allocations;
    return 0;
}

/* Each thread starts with one. */
static __thread int lacks_context;

EXPORT CUresult cuCtxSetCurrent(void *context)
{
    lacks_context = !context;
    return 0;
}

EXPORT CUresult cuCtxGetCurrent(void **context)
{
    *context = lacks_context ? NULL : allocations;
    return 0;
}

CUresult cuDeviceGetName(char *name, int size, int device)
{
    return snprintf(name, size, "a stand-in") < 0;
}

EXPORT CUresult cuPointerGetAttribute(void *out, int attribute, char *address)
{
    size_t range[2];
    if ((attribute != 11 && attribute != 12) || find_range((void **)range, range + 1, address))
        return INVALID_VALUE;
    *(size_t *)out = range[attribute - 11];
    return 0;
}

/* As in the real driver, each of these returns by itself. */
#define DEFINE(name, body, parameters, arguments) EXPORT int name parameters { RETURN(body arguments); }
DEFINE(cuMemAlloc_v2, allocate, (void **out, size_t bytes), (out, bytes))
DEFINE(cuMemFree_v2, release, (void *address), (address))
DEFINE(cuMemGetAddressRange_v2, find_mapping, (void **base, size_t *bytes, char *at), (base, bytes, at))
DEFINE(cuMemcpyHtoD_v2, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(cuMemcpyDtoH_v2, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(cuMemcpyHtoDAsync_v2, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(cuMemcpyDtoHAsync_v2, copy_to_host, (void *to, void *from, size_t bytes, void *stream), (to, from, bytes, stream))
DEFINE(cuStreamCreate, create_stream, (void **out, unsigned flags), (out, flags))
DEFINE(cuStreamDestroy_v2, destroy_stream, (void *stream), (stream))
DEFINE(cuStreamQuery, query_stream, (void *stream), (stream))
DEFINE(cuStreamIsCapturing, is_capturing, (void *stream, int *status), (stream, status))
DEFINE(cuThreadExchangeStreamCaptureMode, exchange_capture_mode, (int *mode), (mode))
DEFINE(cuStreamSynchronize, synchronise, (void *stream), (stream))
DEFINE(cuStreamBeginCapture_v2, begin_capture, (void *stream), (stream))
DEFINE(cuStreamEndCapture, end_capture, (void *stream, void *out), (stream, out))
DEFINE(cuEventRecord, record_event, (void *event, void *stream), (event, stream))
DEFINE(cuEventRecordWithFlags, record_event, (void *event, void *stream, unsigned is_external), (is_external ? NULL : event, is_external ? NULL : stream))
DEFINE(cuStreamWaitEvent, wait_event, (void *stream, void *event), (stream, event))
DEFINE(cuGraphCreate, create_graph, (void *out), (out))
DEFINE(cuGraphDestroy, destroy_graph, (void *graph), (graph))
DEFINE(cuGraphExecDestroy, destroy_executable, (void *executable), (executable))
DEFINE(cuGraphInstantiateWithFlags, instantiate, (void *out, void *graph), (out, graph))
DEFINE(cuGraphAddKernelNode_v2, add_node, (void *out, void *graph, void *after, size_t count, void *node), (out, graph, node, 72))
DEFINE(cuGraphAddChildGraphNode, add_node, (void *out, void *graph, void *after, size_t count, void *child), (out, graph, child, 0))
DEFINE(cuGraphGetNodes, get_nodes, (void *graph, void *nodes, size_t *count), (graph, nodes, count))
DEFINE(cuGraphNodeGetType, get_type, (void *node, int *type), (node, type))
DEFINE(cuGraphKernelNodeGetParams_v2, get_content, (void *node, void *out), (node, out))
DEFINE(cuGraphChildGraphNodeGetGraph, get_content, (void *node, void *out), (node, out))
SUCCEEDS(cuGraphExecUpdate_v2, void)
SUCCEEDS(cuGraphExecKernelNodeSetParams_v2, void)
SUCCEEDS(cuGraphDestroyNode, void)
SUCCEEDS(cuGraphAddNode_v2, void)
