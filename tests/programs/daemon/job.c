/* A job that does what each line of its input says, and then prints `done`. */
#include "../runtime.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

CUresult cuStreamSynchronize(void *stream);
extern int (*stand_in_wait)(void);

static char line[256];

static int next_line(void)
{
    size_t length = 0;
    while (length < sizeof line - 1 && read(0, line + length, 1) == 1 && line[length] != '\n')
        length++;
    line[length] = 0;
    return length > 0;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *kernel_named(const char *name)
{
    static struct { char name[64]; void *kernel; } known[1024];
    int index = 0;
    while (known[index].kernel && strcmp(known[index].name, name))
        index++;
    if (!known[index].kernel)
        known[index].kernel = make_kernel(strcpy(known[index].name, name));
    return known[index].kernel;
}

static int fail(void) { return 700; }
static int hang(void) { return say("hanging"), read_line(), 0; }

__attribute__((noipa)) static void synchronise(long stream, int (*wait)(void))
{
    stand_in_wait = wait;
    cuStreamSynchronize((void *)stream); /* the sync */
    stand_in_wait = NULL;
}

/* Whether the launch function's code differs from its file's. */
static int has_probe(void)
{
    char stored[32], *code = dlsym(RTLD_DEFAULT, "cuLaunchKernel");
    Dl_info library;
    CHECK(dladdr(code, &library));
    int file = open(library.dli_fname, O_RDONLY);
    CHECK(pread(file, stored, sizeof stored, code - (char *)library.dli_fbase) == sizeof stored);
    return close(file), memcmp(stored, code, sizeof stored) != 0;
}

/* Prints how many it launched, and the share of time in batches that were as slow as under a probe. */
static void flat_out(double seconds)
{
    enum { BATCH = 64 };
    void *kernel = kernel_named("fast");
    double began = now(), last = began, slow = 0;
    long count = 0, changes = 0;
    for (int had = has_probe(); last - began < seconds; count += BATCH) {
        for (int index = 0; index < BATCH; index++)
            LAUNCH(kernel);
        double took = now() - last;
        slow += took > BATCH * 250e-9 ? took : 0;
        if (count % (BATCH * 32) == 0 && has_probe() != had)
            had = !had, changes++;
        last = now();
    }
    printf("measured %ld %f\nchanges %ld\n", count, slow / seconds, changes);
}

/* In each millisecond, its share of launches of 200 kernels. */
static void pace(long rate, double seconds)
{
    void *kernels[200];
    char name[32];
    for (int index = 0; index < 200; index++)
        kernels[index] = kernel_named((sprintf(name, "paced_%d", index), name));
    long count = 0;
    for (double began = now(); count < rate * seconds; usleep(1000))
        for (double due = (now() - began) * rate; count < due && count < rate * seconds; count++)
            LAUNCH(kernels[count % 200]);
}

/* A test makes a tracepoint of this, with the fields of the driver's. */
__attribute__((noipa)) void report_fault(const char *device, unsigned code, const char *message)
{
    __asm__ volatile("nop" : : "r"(device), "r"(code), "r"(message));
}

int main(int argc, char **argv)
{
    char name[200];
    long count, stream;
    if (argc > 1)
        LAUNCH(kernel_named(argv[1]));
    for (say("ready"); next_line(); say("done")) {
        if (sscanf(line, "launch %63s %ld %ld", name, &count, &stream) == 3)
            while (count--)
                CHECK(cuLaunchKernel(kernel_named(name), 2, 3, 5, 7, 1, 1, 0, (void *)stream, NULL, NULL) == 0); /* the launch */
        else if (sscanf(line, "sync %ld", &stream) == 1)
            synchronise(stream, NULL);
        else if (sscanf(line, "fail %ld", &stream) == 1)
            synchronise(stream, fail);
        else if (sscanf(line, "hang %ld", &stream) == 1)
            synchronise(stream, hang);
        else if (sscanf(line, "flat %ld", &count) == 1)
            flat_out(count);
        else if (sscanf(line, "pace %ld %ld", &count, &stream) == 2)
            pace(count, stream);
        else if (sscanf(line, "fault %199[^\n]", name) == 1)
            report_fault(strdup("0000:3b:00.0"), 31, name);
        else if (sscanf(line, "exit %ld", &count) == 1)
            return count;
        else if (strcmp(line, "probe") == 0)
            say(has_probe() ? "probe yes" : "probe no");
        else if (strcmp(line, "hide") == 0)
            prctl(PR_SET_DUMPABLE, 0);
        else
            CHECK(strcmp(line, "crash") == 0 && raise(SIGSEGV));
    }
}
