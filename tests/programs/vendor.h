/* One spelling for the calls that CUDA's driver API and HIP have in common. */
#include "runtime.h"

#ifdef CUDA
#define API(name) cu##name
#define ALLOCATE(out, bytes) cuMemAlloc((CUdeviceptr *)(out), bytes)
#define FREE(address) cuMemFree((CUdeviceptr)(address))
#define DEVICE(address) ((CUdeviceptr)(address))
#define NODE(kernel, x) {.func = kernel, .gridDimX = x, 3, 5, 7, 11, 13, .sharedMemBytes = 17}
#define LAUNCH_ON(stream, kernel) LAUNCHED(cuLaunchKernel(kernel, 2, 3, 5, 7, 1, 1, 0, stream, NULL, NULL))
#define UPDATE(executable, graph) cuGraphExecUpdate(executable, graph, NULL)
typedef CUDA_KERNEL_NODE_PARAMS kernel_node;
#else
#define API(name) hip##name
#define ALLOCATE(out, bytes) hipMalloc((void **)(out), bytes)
#define FREE(address) hipFree(address)
#define DEVICE(address) (address)
#define NODE(kernel, x) {.func = kernel, .gridDim = {x, 3, 5}, .blockDim = {7, 11, 13}, .sharedMemBytes = 17}
#define LAUNCH_ON(stream, kernel) LAUNCHED(hipLaunchKernel(kernel, (dim3){2, 3, 5}, (dim3){7, 1, 1}, NULL, 0, stream))
#define UPDATE(executable, graph) hipGraphExecUpdate(executable, graph, NULL, NULL)
typedef hipKernelNodeParams kernel_node;
#endif

#define OK(call) CHECK((call) == 0)
/* Handles are all pointers, so one type does for them. */
#define OUT(handle) ((void *)&(handle))

/* A kernel of any name, as a compiled program has it. */
HELPER void *named_kernel(const char *name)
{
#ifdef CUDA
    return make_kernel(name);
#else
    void __hipRegisterFunction(void **modules, const void *stub, const char *, const char *);
    void *stub = malloc(1);
    __hipRegisterFunction(NULL, stub, name, name);
    return stub;
#endif
}

HELPER void wait_for_line(void)
{
    say("ready");
    read_line();
}
