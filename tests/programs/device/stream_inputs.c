/* stream_inputs CASE [FILE]: after a line of input, launches matmul on a stand-in, with a pointer
 * into an allocation and one to the host. Element i behind the first is i + 24. Then it checks that
 * the runtime is as it has left it. `prepare` has the cases.
 */
#ifdef HIP
#undef HIP
#define IS_HIP 1
#define API(name) hip##name
#define NAMED(cuda, hip) hip
#else
#undef CUDA
#define IS_HIP 0
#define API(name) cu##name
#define NAMED(cuda, hip) cuda
#endif
#include "../runtime.h"

#include <pthread.h>
#include <stdatomic.h>

#define ALLOCATE NAMED(cuMemAlloc_v2, hipMalloc)
#define CREATE_STREAM NAMED(cuStreamCreate, hipStreamCreateWithFlags)
#define BEGIN_CAPTURE NAMED(cuStreamBeginCapture_v2, hipStreamBeginCapture)
#define LAUNCH NAMED(cuLaunchKernel, hipModuleLaunchKernel)
#define WEAK __attribute__((weak))

typedef int launch_function(void *, int, int, int, int, int, int, int, void *, void **, void **);
launch_function LAUNCH;
WEAK launch_function cuLaunchKernel_ptsz;
WEAK int cuCtxSetCurrent(void *), hipGetLastError(void), hipMemGetAddressRange(void *, void *, void *);
int ALLOCATE(void *, size_t), CREATE_STREAM(void **, unsigned), BEGIN_CAPTURE(void *, int);
int API(ModuleGetFunction)(void **, void *, const char *), API(StreamEndCapture)(void *, void **);
int stand_in_streams(void);
void stand_in_store_later(void *stream, float *to, float value, int queries);
extern int stand_in_sticky_error, stand_in_has_arena, stand_in_refuses_queries;
extern size_t stand_in_chunk_bytes;
extern void (*stand_in_copying)(void);

enum { COUNT = 1024, OFFSET = 24 };
static const char *chosen, *file;
static launch_function *launcher = LAUNCH;
static void *kernel, *stream, *created, *captured;
static float *data, on_host;
static pthread_t other;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_locked, is_wanted;

static int is(const char *name)
{
    return strcmp(chosen, name) == 0;
}

__attribute__((noipa)) static void launch(void)
{
    LAUNCHED(launcher(kernel, 2, 3, 5, 7, 1, 1, 0, stream, (void *[]){&data, &(float *){&on_host}}, NULL));
}

static void *hold_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    for (is_locked = 1; !is_wanted;)
        usleep(1000);
    pthread_mutex_unlock(&lock);
    launch();
    return NULL;
}

/* By its end the other thread has come to its own launch. */
static void take_lock(void)
{
    is_wanted = 1;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    usleep(50000);
}

static void wait_for_file(void)
{
    pthread_mutex_lock(&lock);
    say("copying");
    while (access(file, F_OK) != 0)
        usleep(1000);
    pthread_mutex_unlock(&lock);
}

static void crash(void)
{
    static volatile int *volatile nowhere;
    *nowhere = 0;
}

static void *begin_capture(void *unused)
{
    CHECK(BEGIN_CAPTURE(captured = created, 0) == 0);
    return NULL;
}

static void prepare(void)
{
    if (is("pending") || is("endless"))
        stand_in_store_later(stream = created, data + 5, 7, is("pending") ? 3 : -1);
    if (is("nan")) {
        for (stream = created, data[0] = 0; data[0] < 20; data[0]++)
            launch();
        stand_in_store_later(stream, data + 999, __builtin_nanf(""), 3);
    }
    if (is("elsewhere"))
        stand_in_store_later(created, data + 5, 7, -1);
    if (is("per_thread")) {
        launcher = cuLaunchKernel_ptsz;
        stand_in_store_later((void *)2, data + 5, 7, 3);
    }
    stand_in_has_arena = is("arena"), stand_in_refuses_queries = is("no_queries");
    stand_in_chunk_bytes = is("chunks") ? 1024 : 0;
    if (is("other_capture") || is("no_queries"))
        CHECK(pthread_create(&other, NULL, begin_capture, NULL) == 0 && pthread_join(other, NULL) == 0);
    if (is("sticky"))
        stand_in_sticky_error = 700;
    if (is("no_context"))
        cuCtxSetCurrent(NULL);
    if (is("last_error"))
        CHECK(hipMemGetAddressRange(NULL, NULL, NULL) == 500);
    stand_in_copying = is("locked") ? take_lock : is("slow") ? wait_for_file : is("crash") ? crash : NULL;
    if (is("launching"))
        stand_in_copying = launch;
    if (is("locked"))
        for (pthread_create(&other, NULL, hold_lock, NULL); !is_locked;)
            usleep(1000);
}

/* What acctrace reads into is the only large mapping. */
static long mapped_pages(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%ld", &pages) == 1 && fclose(file) == 0);
    return pages;
}

int main(int argc, char **argv)
{
    chosen = argv[1], file = argv[2];
    CHECK(CREATE_STREAM(&created, 1) == 0);
    /* In a capture that it has seen begin, acctrace stops at no launch. */
    if (is("capture"))
        begin_capture(stream = created);
    say("ready");
    read_line();
    CHECK(API(ModuleGetFunction)(&kernel, NULL, "_Z6matmulPKfPf") == 0);
    CHECK(ALLOCATE(&data, COUNT * sizeof *data) == 0);
    for (int index = 0; index < COUNT; index++)
        data[index] = index;
    data += OFFSET;
    prepare();
    long pages = mapped_pages();
    launch(); /* the launch */
    int is_clean = stand_in_streams() == 1 && (is("locked") || mapped_pages() < pages + 4096);

    CHECK(!captured || API(StreamEndCapture)(captured, &captured) == 0);
    CHECK(!IS_HIP || hipGetLastError() == (is("last_error") ? 500 : 0));
    is_wanted = 1;
    CHECK(!is("locked") || pthread_join(other, NULL) == 0);
    CHECK(pthread_mutex_trylock(&lock) == 0);
    say(is_clean ? "done, with nothing left" : "done, with something left");
}
