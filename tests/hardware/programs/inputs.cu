// inputs CASE: its one round launches `consume` on a buffer whose element i is i + 16, in the state
// that `work` gives it, and checks what the kernel found.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <unistd.h>

#define CHECK(call) \
    if (cudaError_t error = (call)) { \
        fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(error)); \
        exit(1); \
    }

enum { COUNT = 5 << 20, OFFSET = 16 };

__global__ void count_up(float *data) { data[blockIdx.x * 256 + threadIdx.x] = blockIdx.x * 256 + threadIdx.x; }
__global__ void consume(const float *a, float *found) { *found = a[5]; }

// The flag's 2 says that the time ran out.
__global__ void store_later(float *to, float value, long long milliseconds, volatile int *flag)
{
    long long started, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (!*flag && now - started < milliseconds * 1000000);
    *flag = *flag ? 1 : 2;
    *to = value;
}

static float *data, *found;
static volatile int *flag;
static cudaStream_t own, other;

static void work(std::string chosen)
{
    float *a = data + OFFSET, expected = OFFSET + 5, result;
    cudaStream_t stream = chosen == "default" ? nullptr : own;
    cudaGraph_t graph;
    *flag = 0;
    if (chosen == "pending" || chosen == "default" || chosen == "endless" || chosen == "warm")
        store_later<<<1, 1, 0, stream>>>(a + 5, expected = 7, chosen == "endless" ? 30000 : 500, flag);
    if (chosen == "nan") {
        for (int clean = 0; clean < 3; clean++)
            consume<<<1, 1, 0, stream>>>(a, found);
        store_later<<<1, 1, 0, stream>>>(a + COUNT - OFFSET - 1, NAN, 300, flag);
    }

    volatile int stage = 0;
    std::thread capturer([&] {
        if (chosen != "other_capture")
            return void(stage = 1);
        CHECK(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal));
        count_up<<<1, 1, 0, other>>>(data);
        for (stage = 1; stage == 1;)
            usleep(1000);
        CHECK(cudaStreamEndCapture(other, &graph));
    });
    while (!stage)
        usleep(1000);
    consume<<<1, 1, 0, stream>>>(a, found);
    stage = 2;
    capturer.join();

    if (chosen == "endless") {
        CHECK(*flag ? cudaErrorTimeout : cudaSuccess);
        *flag = 1;
    }
    if (chosen == "capture") {
        cudaGraphExec_t executable;
        size_t nodes;
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
        CHECK(nodes == 1 ? cudaGraphInstantiate(&executable, graph) : cudaErrorUnknown);
        CHECK(cudaGraphLaunch(executable, stream));
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&result, found, sizeof result, cudaMemcpyDeviceToHost));
    CHECK(result == expected ? cudaGetLastError() : cudaErrorUnknown);
}

static void answer()
{
    printf("{\"pid\": %d}\n", getpid());
    fflush(stdout);
}

int main(int, char **argv)
{
    CHECK(cudaMalloc(&data, COUNT * sizeof(float)));
    CHECK(cudaMalloc(&found, sizeof(float)));
    CHECK(cudaHostAlloc((void **)&flag, sizeof *flag, cudaHostAllocMapped));
    CHECK(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    // The first launch of a kernel waits for the device.
    count_up<<<COUNT / 256, 256>>>(data);
    CHECK(cudaDeviceSynchronize());
    work("warm");
    count_up<<<COUNT / 256, 256>>>(data);
    CHECK(cudaDeviceSynchronize());
    // In a capture that it has seen begin, acctrace stops at no launch.
    if (argv[1] == std::string("capture"))
        CHECK(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
    answer();
    getchar();
    work(argv[1]);
    answer();
    while (getchar() != EOF) {}
}
