/* A stand-in for libamdhip64 that makes handles without a GPU, and has the newest launch calls.
 * Most launches do nothing, so they need no parameter lists.
 */
#include "device.h"
#include "streams.h"

struct function { long lock[7]; char *name; };

static struct { const void *stub; const char *name; } registered[16];
static int registered_count;

EXPORT static int get_function(struct function **out, void *module, const char *name)
{
    *out = calloc(1, sizeof **out);
    (*out)->name = strdup(name);
    return 0;
}

EXPORT void __hipRegisterFunction(void **modules, const void *stub, char *function, const char *name)
{
    registered[registered_count].stub = stub;
    registered[registered_count++].name = name;
}

const char *hipKernelNameRef(const struct function *function)
{
    return function->name;
}

const char *hipKernelNameRefByPtr(const void *stub, void *stream)
{
    for (int index = 0; index < registered_count; index++)
        if (registered[index].stub == stub)
            return registered[index].name;
    return NULL;
}

EXPORT static int load_module(void **out)
{
    *out = malloc(1);
    return 0;
}

struct dim3 { unsigned x, y, z; };
struct kernel_node { struct dim3 block; void *extra, *function; struct dim3 grid; void *parameters; unsigned shared; };

EXPORT int hipLaunchKernel(void *stub, struct dim3 grid, struct dim3 block, void *parameters, size_t shared, void *stream)
{
    capture(stream, &(struct kernel_node){block, NULL, stub, grid, NULL, shared}, 64);
    return 0;
}

/* A failure stays until it is fetched, as since version 7. */
static int last_error;

EXPORT static int find_range_noting(void **base, size_t *bytes, char *address)
{
    int result = find_mapping(base, bytes, address);
    last_error = result ?: last_error;
    return result;
}

EXPORT int hipPeekAtLastError(void)
{
    return last_error;
}

EXPORT int hipGetLastError(void)
{
    int result = last_error;
    last_error = 0;
    return result;
}

/* As in the real runtime since version 6, each of these leaves by a jump through a table. */
#define DEFINE(name, body, parameters, arguments) \
    static __typeof__(body) *volatile name##_slot = body; \
    EXPORT int name parameters { return name##_slot arguments; }
DEFINE(hipModuleGetFunction, get_function, (void *out, void *module, char *name), (out, module, name))
DEFINE(hipModuleLoadData, load_module, (void *out), (out))
DEFINE(hipModuleLoad, load_module, (void *out), (out))
DEFINE(hipMalloc, allocate, (void **out, size_t bytes), (out, bytes))
DEFINE(hipFree, release, (void *address), (address))
DEFINE(hipMemGetAddressRange, find_range_noting, (void **base, size_t *bytes, char *at), (base, bytes, at))
DEFINE(hipMemcpyHtoD, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(hipMemcpyDtoH, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(hipMemcpyHtoDAsync, copy, (void *to, void *from, size_t bytes), (to, from, bytes))
DEFINE(hipMemcpyDtoHAsync, copy_to_host, (void *to, void *from, size_t bytes, void *stream), (to, from, bytes, stream))
DEFINE(hipStreamCreateWithFlags, create_stream, (void **out, unsigned flags), (out, flags))
DEFINE(hipStreamDestroy, destroy_stream, (void *stream), (stream))
DEFINE(hipStreamQuery, query_stream, (void *stream), (stream))
DEFINE(hipStreamIsCapturing, is_capturing, (void *stream, int *status), (stream, status))
DEFINE(hipThreadExchangeStreamCaptureMode, exchange_capture_mode, (int *mode), (mode))
DEFINE(hipStreamSynchronize, synchronise, (void *stream), (stream))
DEFINE(hipStreamBeginCapture, begin_capture, (void *stream), (stream))
DEFINE(hipStreamEndCapture, end_capture, (void *stream, void *out), (stream, out))
DEFINE(hipEventRecord, record_event, (void *event, void *stream), (event, stream))
DEFINE(hipStreamWaitEvent, wait_event, (void *stream, void *event), (stream, event))
DEFINE(hipGraphCreate, create_graph, (void *out), (out))
DEFINE(hipGraphDestroy, destroy_graph, (void *graph), (graph))
DEFINE(hipGraphExecDestroy, destroy_executable, (void *executable), (executable))
DEFINE(hipGraphInstantiateWithFlags, instantiate, (void *out, void *graph), (out, graph))
DEFINE(hipGraphAddKernelNode, add_node, (void *out, void *graph, void *after, size_t count, void *node), (out, graph, node, 64))
DEFINE(hipGraphAddChildGraphNode, add_node, (void *out, void *graph, void *after, size_t count, void *child), (out, graph, child, 0))
DEFINE(hipGraphGetNodes, get_nodes, (void *graph, void *nodes, size_t *count), (graph, nodes, count))
DEFINE(hipGraphNodeGetType, get_type, (void *node, int *type), (node, type))
DEFINE(hipGraphKernelNodeGetParams, get_content, (void *node, void *out), (node, out))
DEFINE(hipGraphChildGraphNodeGetGraph, get_content, (void *node, void *out), (node, out))
SUCCEEDS(hipGraphExecUpdate, void)
SUCCEEDS(hipGraphExecKernelNodeSetParams, void)
SUCCEEDS(hipGraphDestroyNode, void)

#define LAUNCH(name) SUCCEEDS(name, void)
LAUNCH(hipLaunchKernel_spt)
LAUNCH(hipExtLaunchKernel)
LAUNCH(hipLaunchCooperativeKernel)
LAUNCH(hipLaunchCooperativeKernel_spt)
LAUNCH(hipModuleLaunchKernel)
LAUNCH(hipModuleLaunchCooperativeKernel)
LAUNCH(hipExtModuleLaunchKernel)
LAUNCH(hipHccModuleLaunchKernel)
LAUNCH(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)
LAUNCH(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_)
LAUNCH(_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv)
LAUNCH(hipLaunchKernelExC)
LAUNCH(hipDrvLaunchKernelEx)
LAUNCH(hipLaunchCooperativeKernelMultiDevice)
LAUNCH(hipExtLaunchMultiKernelMultiDevice)
LAUNCH(hipModuleLaunchCooperativeKernelMultiDevice)
LAUNCH(hipLaunchByPtr)
LAUNCH(hipGraphLaunch)
LAUNCH(hipGraphLaunch_spt)
