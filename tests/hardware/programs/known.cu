// Launches, graphs, allocations, copies and waits whose values the steps know.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <unistd.h>

#define CHECK(call) \
    if (cudaError_t error = (call)) { \
        fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(error)); \
        exit(1); \
    }

enum { COUNT = 1024, BYTES = COUNT * sizeof(float), OFFSET = 16 };
struct Pair { int low, high; };

namespace ops {
__global__ void scale(float *data, float factor, int count, Pair pair)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        data[index] = data[index] * factor + pair.high - pair.low;
}
}

extern "C" __global__ void plain(float *data, long long big, char small) { data[0] += big % 10 + small; }
extern "C" __global__ void nothing() {}
__global__ void old_first(float *data) { data[1] += 1; }
__global__ void old_second(float *data) { data[1] *= 3; }
__global__ void fresh(float *data) { data[2] += 4; }

static float *data;
static cudaStream_t stream;

static long long now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

template <typename Work> static cudaGraph_t capture(Work work)
{
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void replay_once(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaGraphExecDestroy(executable));
}

static void launch_kernels()
{
    for (int count = 100; count <= 300; count += 100)
        ops::scale<<<dim3(5, 1, 1), 64, 128, stream>>>(data + OFFSET, 2.5f, count, Pair{1, 2});
    cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream};
    CHECK(cudaLaunchKernelEx(&config, plain, data, 0x123456789aLL, (char)7));
    CHECK(cudaLaunchCooperativeKernel((void *)nothing, dim3(2, 3, 5), dim3(7, 2, 1), nullptr, 0, stream));
}

static void work(cudaGraphExec_t old_executable, cudaGraph_t old_graph)
{
    long long from = now();
    void *scratch, *pooled, *refused;
    float host[COUNT] = {};
    CHECK(cudaMalloc(&scratch, 12345));
    CHECK(cudaMallocAsync(&pooled, 54321, stream));
    CHECK(cudaMalloc(&refused, 1ULL << 50) == cudaErrorMemoryAllocation ? cudaSuccess : cudaErrorUnknown);
    cudaGetLastError();
    CHECK(cudaMemcpyAsync(data, host, BYTES, cudaMemcpyHostToDevice, stream));

    launch_kernels();
    CHECK(cudaGraphLaunch(old_executable, stream));
    replay_once(old_graph);
    cudaGraph_t graph = capture([] { fresh<<<1, 1, 0, stream>>>(data); });
    replay_once(graph);
    CHECK(cudaGraphDestroy(graph));

    CHECK(cudaMemcpyAsync(scratch, data, 512, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(host, data, BYTES, cudaMemcpyDeviceToHost));
    CHECK(cudaFreeAsync(pooled, stream));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(scratch));
    bool is_right = host[0] == 0x123456789aLL % 10 + 7 && host[1] == 12 && host[2] == 4 && host[OFFSET] == 9.75f;
    CHECK(is_right ? cudaGetLastError() : cudaErrorUnknown);
    printf("{\"pid\": %d, \"from\": %lld, \"to\": %lld, \"stream\": %zu, \"data\": %zu, \"scratch\": %zu, \"pooled\": %zu}\n",
           getpid(), from, now(), (size_t)stream, (size_t)data, (size_t)scratch, (size_t)pooled);
    fflush(stdout);
}

int main()
{
    CHECK(cudaMalloc(&data, BYTES));
    CHECK(cudaStreamCreate(&stream));
    auto both = [] {
        old_first<<<1, 1, 0, stream>>>(data);
        old_second<<<1, 1, 0, stream>>>(data);
    };
    // As in PyTorch, the executable outlives its graph.
    cudaGraphExec_t executable;
    cudaGraph_t graph = capture(both), kept = capture(both);
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    char line[64];
    do
        work(executable, kept);
    while (fgets(line, sizeof line, stdin));
}
