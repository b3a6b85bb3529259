/* Calls a real runtime's allocations, copies and waits as its own header declares them, and says
 * what each record should have: the call, direction, bytes and stream. Without a device all fail.
 */
#include "vendor.h"

static _Alignas(64) char memory[1 << 16];
#define P ((void *)memory)
#define D DEVICE(P)
#define S ((void *)(memory + 4096))
#define SPELLED(name) #name
#define CALL(function, rest, has_stream, ...) \
    do { \
        fprintf(stderr, has_stream ? "expect %s %s %zu\n" : "expect %s %s null\n", SPELLED(function), rest, (size_t)S); \
        CHECK(function(__VA_ARGS__) != 0); \
    } while (0)
#define UP "host_to_device "
#define DOWN "device_to_host "
#define ACROSS "device_to_device "

int main(void)
{
    CALL(API(MemcpyHtoD), UP "101", 0, D, P, 101);
    CALL(API(MemcpyDtoH), DOWN "101", 0, P, D, 101);
    CALL(API(MemcpyDtoD), ACROSS "101", 0, D, D, 101);
    CALL(API(MemcpyHtoDAsync), UP "101", 1, D, P, 101, S);
    CALL(API(MemcpyDtoHAsync), DOWN "101", 1, P, D, 101, S);
    CALL(API(MemcpyDtoDAsync), ACROSS "101", 1, D, D, 101, S);
    CALL(API(MemcpyHtoA), UP "101", 0, P, 3, P, 101);
    CALL(API(MemcpyAtoH), DOWN "101", 0, P, P, 3, 101);
    CALL(API(MemcpyPeer), ACROSS "101", 0, D, 0, D, 0, 101);
    CALL(API(MemcpyPeerAsync), ACROSS "101", 1, D, 0, D, 0, 101, S);
    CALL(API(MemAllocPitch), "null 77", 0, P, P, 7, 11, 4);
    CALL(API(MemMap), "null 101", 0, D, 101, 3, 0, 0);
    CALL(API(MemUnmap), "null null", 0, D, 101);
    CALL(API(StreamSynchronize), "null null", 1, S);
    CALL(API(EventSynchronize), "null null", 0, P);
#ifdef CUDA
    CALL(cuCtxSynchronize, "null null", 0);
    CALL(cuMemAlloc, "null 101", 0, P, 101);
    CALL(cuMemAllocManaged, "null 101", 0, P, 101, 1);
    CALL(cuMemAllocHost, "null 101", 0, P, 101);
    CALL(cuMemHostAlloc, "null 101", 0, P, 101, 1);
    CALL(cuMemAllocAsync, "null 101", 1, P, 101, S);
    CALL(cuMemAllocFromPoolAsync, "null 101", 1, P, 101, P, S);
    CALL(cuMemFree, "null null", 0, D);
    CALL(cuMemFreeHost, "null null", 0, P);
    CALL(cuMemFreeAsync, "null null", 1, D, S);
    CALL(cuMemcpy, "null 101", 0, D, D, 101);
    CALL(cuMemcpyAsync, "null 101", 1, D, D, 101, S);
    CALL(cuMemcpyHtoAAsync, UP "101", 1, P, 3, P, 101, S);
    CALL(cuMemcpyAtoHAsync, DOWN "101", 1, P, P, 3, 101, S);
    CALL(cuMemcpyDtoA, ACROSS "101", 0, P, 3, D, 101);
    CALL(cuMemcpyAtoD, ACROSS "101", 0, D, P, 3, 101);
    CALL(cuMemcpyAtoA, ACROSS "101", 0, P, 3, P, 5, 101);
    CUDA_MEMCPY2D flat = {.WidthInBytes = 7, .Height = 11};
    CALL(cuMemcpy2D, "null 77", 0, &flat);
    CALL(cuMemcpy2DUnaligned, "null 77", 0, &flat);
    CALL(cuMemcpy2DAsync, "null 77", 1, &flat, S);
    CUDA_MEMCPY3D deep = {.WidthInBytes = 7, .Height = 11, .Depth = 13};
    CALL(cuMemcpy3D, "null 1001", 0, &deep);
    CALL(cuMemcpy3DAsync, "null 1001", 1, &deep, S);
    CUDA_MEMCPY3D_PEER peer = {.WidthInBytes = 7, .Height = 11, .Depth = 13};
    CALL(cuMemcpy3DPeer, "null 1001", 0, &peer);
    CALL(cuMemcpy3DPeerAsync, "null 1001", 1, &peer, S);
    CALL(cuMemcpyBatchAsync, "null null", 1, P, P, P, 1, P, P, 1, S);
    CALL(cuMemcpy3DBatchAsync, "null null", 1, 1, P, 0, S);
#else
    CALL(hipDeviceSynchronize, "null null", 0);
    CALL(hipMalloc, "null 101", 0, P, 101);
    CALL(hipMallocManaged, "null 101", 0, P, 101, 1);
    CALL(hipHostMalloc, "null 101", 0, P, 101, 1);
    CALL(hipMallocPitch, "null 77", 0, P, P, 7, 11);
    CALL(hipMallocAsync, "null 101", 1, P, 101, S);
    CALL(hipMallocFromPoolAsync, "null 101", 1, P, 101, P, S);
    CALL(hipFree, "null null", 0, P);
    CALL(hipHostFree, "null null", 0, P);
    CALL(hipFreeAsync, "null null", 1, P, S);
    CALL(hipMemcpy, UP "101", 0, P, P, 101, hipMemcpyHostToDevice);
    CALL(hipMemcpy, "null 101", 0, P, P, 101, hipMemcpyDefault);
    CALL(hipMemcpyAsync, DOWN "101", 1, P, P, 101, hipMemcpyDeviceToHost, S);
    CALL(hipMemcpyWithStream, ACROSS "101", 1, P, P, 101, hipMemcpyDeviceToDevice, S);
    CALL(hipMemcpyToSymbol, UP "101", 0, P, P, 101, 2, hipMemcpyHostToDevice);
    CALL(hipMemcpyFromSymbolAsync, DOWN "101", 1, P, P, 101, 1, hipMemcpyDeviceToHost, S);
    CALL(hipMemcpyToArray, UP "101", 0, P, 3, 5, P, 101, hipMemcpyHostToDevice);
    CALL(hipMemcpyFromArray, DOWN "101", 0, P, P, 3, 5, 101, hipMemcpyDeviceToHost);
    CALL(hipMemcpy2D, UP "77", 0, P, 17, P, 19, 7, 11, hipMemcpyHostToDevice);
    CALL(hipMemcpy2DAsync, UP "77", 1, P, 17, P, 19, 7, 11, hipMemcpyHostToDevice, S);
    CALL(hipMemcpy2DToArrayAsync, UP "77", 1, P, 3, 5, P, 19, 7, 11, hipMemcpyHostToDevice, S);
    CALL(hipMemcpy2DFromArray, DOWN "77", 0, P, 17, P, 3, 5, 7, 11, hipMemcpyDeviceToHost);
    CALL(hipMemcpyParam2DAsync, "null 77", 1, &(hip_Memcpy2D){.WidthInBytes = 7, .Height = 11}, S);
#endif
}
