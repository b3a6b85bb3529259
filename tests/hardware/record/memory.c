/* memory CUBIN: what the calls that read device memory do, when made where a launch would be.
 * It prints "freeze" and "thaw" to have its other threads stopped, and waits for a line after each. */
#include <pthread.h>

#include "check.h"

#define EACH(index, array) for (unsigned index = 0; index < sizeof array / sizeof *array; index++)
#define IS(name) (strcmp(probe, name) == 0)

static CUcontext context;
static CUfunction store_late;
static CUdeviceptr cell, other_cell;
static CUstream private_stream, idle_stream;
static int *pinned, seen;
static _Atomic int busy;

static const char *probes[] = {
    "is_capturing", "is_capturing_null", "query", "query_idle", "query_null", "sync_idle", "range",
    "attribute", "copy", "private_copy", "private_pinned_copy", "new_stream_copy", "pin_and_free"};

static CUresult copy_on(CUstream stream, int *to)
{
    CUresult result = cuMemcpyDtoHAsync(to, cell, 4, stream) ?: cuStreamSynchronize(stream);
    seen = *to;
    return result;
}

static CUresult run(const char *probe, CUstream stream)
{
    CUdeviceptr base;
    size_t size;
    void *host;
    seen = *pinned = -1;
    if (IS("is_capturing")) return cuStreamIsCapturing(stream, (void *)&seen);
    if (IS("is_capturing_null")) return cuStreamIsCapturing(NULL, (void *)&seen);
    if (IS("query")) return cuStreamQuery(stream);
    if (IS("query_idle")) return cuStreamQuery(idle_stream);
    if (IS("query_null")) return cuStreamQuery(NULL);
    if (IS("sync_idle")) return cuStreamSynchronize(idle_stream);
    if (IS("range")) return cuMemGetAddressRange(&base, &size, cell + 2);
    if (IS("attribute")) return cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, cell);
    if (IS("copy")) return cuMemcpyDtoH(&seen, cell, 4);
    if (IS("private_copy")) return copy_on(private_stream, &seen);
    if (IS("private_pinned_copy")) return copy_on(private_stream, pinned);
    if (IS("pin_and_free")) return cuMemAllocHost(&host, 4096) ?: cuMemFreeHost(host);
    CUresult result = cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return result ?: copy_on(stream, &seen) ?: cuStreamDestroy(stream);
}

static CUresult store(CUstream stream, CUdeviceptr to, int value, long long ms, int blocks)
{
    long long nanoseconds = ms * 1000000;
    void *parameters[] = {&to, &value, &nanoseconds};
    return cuLaunchKernel(store_late, blocks, 1, 1, 1024, 1, 1, 0, stream, parameters, NULL);
}

static void ask(const char *word)
{
    puts(word);
    getchar();
}

static void nothing(void *unused) { (void)unused; }

/* The cell holds 1, and 2 once the pending kernel has run for its 60 ms. */
static void pending(const char *name, CUstream stream, int blocks, int frozen, int callback)
{
    EACH(probe, probes) {
        OK(store(stream, cell, 1, 0, 1) ?: cuCtxSynchronize());
        if (frozen) ask("freeze");
        if (callback) OK(cuLaunchHostFunc(stream, nothing, NULL));
        OK(store(stream, cell, 2, 60, blocks));
        double start = milliseconds();
        CUresult result = run(probes[probe], stream);
        printf("{\"case\":\"pending\",\"stream\":\"%s\",\"blocks\":%d,\"frozen\":%d,\"callback\":%d,"
               "\"probe\":\"%s\",\"result\":%d,\"seen\":%d,\"ms\":%.3f}\n",
               name, blocks, frozen, callback, probes[probe], result, seen, milliseconds() - start);
        if (frozen) ask("thaw");
        OK(cuCtxSynchronize());
    }
}

struct attempt { const char *probe; CUstream stream; int relaxed; CUresult result; };

static void *make_attempt(void *argument)
{
    struct attempt *attempt = argument;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuCtxSetCurrent(context));
    if (attempt->relaxed) OK(cuThreadExchangeStreamCaptureMode(&mode));
    attempt->result = run(attempt->probe, attempt->stream);
    if (attempt->relaxed) OK(cuThreadExchangeStreamCaptureMode(&mode));
    return NULL;
}

static void capture(int non_blocking, int mode, int other_thread, int relaxed)
{
    EACH(probe, probes) {
        struct attempt attempt = {probes[probe], NULL, relaxed, 0};
        CUgraph graph = NULL;
        size_t nodes = 0;
        pthread_t thread;
        OK(cuStreamCreate(&attempt.stream, non_blocking) ?: cuStreamBeginCapture(attempt.stream, mode));
        OK(store(attempt.stream, cell, 3, 0, 1));
        if (other_thread) {
            pthread_create(&thread, NULL, make_attempt, &attempt);
            pthread_join(thread, NULL);
        } else {
            make_attempt(&attempt);
        }
        store(attempt.stream, cell, 4, 0, 1);
        CUresult end = cuStreamEndCapture(attempt.stream, &graph);
        if (!end) OK(cuGraphGetNodes(graph, NULL, &nodes) ?: cuGraphDestroy(graph));
        OK(cuStreamDestroy(attempt.stream));
        printf("{\"case\":\"capture\",\"non_blocking\":%d,\"mode\":%d,\"other_thread\":%d,\"relaxed\":%d,"
               "\"probe\":\"%s\",\"result\":%d,\"seen\":%d,\"end\":%d,\"nodes\":%zu}\n",
               non_blocking, mode, other_thread, relaxed, probes[probe], attempt.result, seen, end, nodes);
    }
}

static void *keep_launching(void *stream)
{
    OK(cuCtxSetCurrent(context));
    for (int count = 1; busy; count++)
        OK(store(stream, other_cell, 0, 0, 1) ?: count % 64 ? 0 : cuStreamSynchronize(stream));
    return NULL;
}

/* The frozen thread may hold one of the driver's locks. */
static void contended(CUstream stream, int frozen)
{
    const char *chosen[] = {"is_capturing", "query", "range", "copy", "new_stream_copy"};
    pthread_t thread;
    busy = 1;
    pthread_create(&thread, NULL, keep_launching, stream);
    for (int round = 0; round < 8; round++) {
        EACH(probe, chosen) {
            nanosleep(&(struct timespec){0, 2000000}, NULL);
            if (frozen) ask("freeze");
            double start = milliseconds();
            CUresult result = run(chosen[probe], idle_stream);
            printf("{\"case\":\"contended\",\"frozen\":%d,\"probe\":\"%s\",\"result\":%d,\"ms\":%.3f}\n",
                   frozen, chosen[probe], result, milliseconds() - start);
            if (frozen) ask("thaw");
        }
    }
    busy = 0;
    pthread_join(thread, NULL);
}

static void extent(const char *kind, CUdeviceptr pointer, size_t length)
{
    CUdeviceptr base = 0;
    size_t size = 0;
    void *buffer = calloc(1, length);
    CUresult range = cuMemGetAddressRange(&base, &size, pointer);
    double start = milliseconds();
    CUresult copy = cuMemcpyDtoH(buffer, pointer, length);
    double ms = milliseconds() - start;
    printf("{\"case\":\"extent\",\"kind\":\"%s\",\"range\":%d,\"offset\":%llu,\"size\":%zu,\"length\":%zu,"
           "\"copy\":%d,\"ms\":%.3f,\"then\":%d}\n",
           kind, range, range ? 0 : pointer - base, size, length, copy, ms, cuStreamQuery(idle_stream));
    free(buffer);
}

int main(int argc, char **argv)
{
    CUmodule module;
    CUstream blocking, non_blocking;
    CUdeviceptr large, pooled;
    setlinebuf(stdout);
    context = enter_context();
    OK(cuModuleLoad(&module, argv[argc - 1]) ?: cuModuleGetFunction(&store_late, module, "store_late"));
    OK(cuMemAlloc(&cell, 1000) ?: cuMemAlloc(&other_cell, 4) ?: cuMemAlloc(&large, 64 << 20));
    OK(cuMemAllocHost((void **)&pinned, 4) ?: cuStreamCreate(&blocking, 0));
    OK(cuStreamCreate(&non_blocking, 1) ?: cuStreamCreate(&private_stream, 1));
    OK(cuStreamCreate(&idle_stream, 1) ?: cuMemAllocAsync(&pooled, 1000, NULL) ?: cuCtxSynchronize());
    extent("plain", cell + 8, 4);
    extent("past the end", cell + 8, 1000);
    extent("large", large, 1 << 20);
    extent("large", large, 64 << 20);
    extent("pool", pooled + 8, 4);
    extent("pinned", (CUdeviceptr)pinned, 4);
    extent("host", (CUdeviceptr)&seen, 4);
    extent("wild", 0xdead0000, 4);
    OK(cuCtxSetCurrent(NULL));
    extent("no context", cell, 4);
    OK(cuCtxSetCurrent(context));
    pending("null", NULL, 1, 1, 0);
    pending("blocking", blocking, 1, 1, 0);
    pending("per-thread", CU_STREAM_PER_THREAD, 1, 0, 0);
    pending("non-blocking", non_blocking, 1, 1, 0);
    pending("non-blocking", non_blocking, 264, 0, 0);
    pending("null", NULL, 1, 1, 1);
    for (int choice = 0; choice < 24; choice++)
        capture(choice & 1, choice >> 3, choice >> 1 & 1, choice >> 2 & 1);
    contended(non_blocking, 0);
    contended(non_blocking, 1);
    store(NULL, 0xdead0000, 0, 0, 1);
    cuCtxSynchronize();
    extent("after a fault", cell, 4);
}
