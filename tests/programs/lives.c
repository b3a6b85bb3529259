/* Loads CUDA runtimes by itself, and does what its arguments say, in order. KERNEL names the kernel.
 *   open=PATH, mopen=PATH, memfd=PATH   load one more: plainly, in a new namespace, or from memory
 *   launch=N    launch N times on each            close      unload them all
 *   wait        print "ready", then read a line   spin=N     be busy for N microseconds
 *   threads     launch 240 times, from threads that overlap and end in no order
 *   chroot=DIR, cd=DIR, name=NAME                 exec       do the rest in a new image
 *   fork ... end, spawn ... end, vfork ... end    have a child do the steps between, and wait for it
 *   as=PID ... end                                as fork, with that pid
 *   orphan ... end                                as fork, but through a child that exits at once
 */
#include "runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>

typedef int launch_kernel(void *, int, int, int, int, int, int, int, void *, void *, void *);

static struct { void *library, *kernel; launch_kernel *launch; } runtimes[8];
static int loaded;

static void add(void *library)
{
    if (!library)
        fprintf(stderr, "%s\n", dlerror());
    CHECK(library);
    int (*get)(void **, void *, const char *) = dlsym(library, "cuModuleGetFunction");
    CHECK(get(&runtimes[loaded].kernel, NULL, getenv("KERNEL") ?: "matmul") == 0);
    runtimes[loaded].library = library;
    runtimes[loaded++].launch = dlsym(library, "cuLaunchKernel");
}

static void *open_from_memory(const char *path)
{
    int from = open(path, O_RDONLY), to = memfd_create("unpacked", 0);
    while (sendfile(to, from, NULL, 1 << 20) > 0) {}
    char name[32];
    sprintf(name, "/proc/self/fd/%d", to);
    return dlopen(name, RTLD_NOW);
}

static void launch(int times)
{
    for (int index = 0; index < times * loaded; index++)
        CHECK(runtimes[index % loaded].launch(runtimes[index % loaded].kernel, 2, 3, 5, 7, 1, 1, 0, NULL, NULL, NULL) == 0);
}

/* Half of the threads outlive the one that made them. */
static void *relay(void *left)
{
    pthread_t next;
    launch(1);
    if (left)
        CHECK(pthread_create(&next, NULL, relay, (char *)left - 1) == 0);
    usleep((long)left * 7 % 5 * 300);
    launch(1);
    return left ? (void *)next : NULL;
}

static void run_threads(void)
{
    pthread_t chains[6];
    for (int index = 0; index < 6; index++)
        CHECK(pthread_create(&chains[index], NULL, relay, (void *)19) == 0);
    for (int index = 0; index < 6; index++)
        while (chains[index])
            CHECK(pthread_join(chains[index], (void **)&chains[index]) == 0);
}

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Another process of the namespace may take the pid first. */
static pid_t fork_as(pid_t wanted)
{
    for (;;) {
        int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        CHECK(dprintf(last, "%d", wanted - 1) > 0 && close(last) == 0);
        pid_t child = fork();
        if (child == 0 && getpid() != wanted)
            _exit(0);
        if (child == 0 || child == wanted)
            return child;
        waitpid(child, NULL, 0);
    }
}

static void run(char **step);

/* Returns the step that ends the child's. */
static char **run_in_child(char **step)
{
    char **end = step;
    while (strcmp(*end, "end") != 0)
        end++;
    *end = NULL;
    pid_t child;
    if (strcmp(*step, "spawn") == 0) {
        CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, step, environ) == 0);
    } else if (strcmp(*step, "vfork") == 0) {
        if ((child = vfork()) == 0) {
            execv("/proc/self/exe", step);
            _exit(99);
        }
    } else if ((child = strncmp(*step, "as=", 3) == 0 ? fork_as(atoi(*step + 3)) : fork()) == 0) {
        if (strcmp(*step, "orphan") != 0 || fork() == 0)
            run(step + 1);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return end;
}

#define IS(word) (strncmp(*step, word, strlen(word)) == 0)

static void run(char **step)
{
    for (; *step; step++) {
        const char *value = strchrnul(*step, '=') + 1;
        if (IS("open=")) {
            add(dlopen(value, RTLD_NOW));
        } else if (IS("mopen=")) {
            add(dlmopen(LM_ID_NEWLM, value, RTLD_NOW));
        } else if (IS("memfd=")) {
            add(open_from_memory(value));
        } else if (IS("launch=")) {
            launch(atoi(value));
        } else if (IS("close")) {
            while (loaded)
                CHECK(dlclose(runtimes[--loaded].library) == 0);
        } else if (IS("wait")) {
            say("ready");
            read_line();
        } else if (IS("spin=")) {
            for (long until = microseconds() + atoi(value); microseconds() < until;) {}
        } else if (IS("threads")) {
            run_threads();
        } else if (IS("chroot=")) {
            CHECK(chroot(value) == 0);
        } else if (IS("cd=")) {
            CHECK(chdir(value) == 0);
        } else if (IS("name=")) {
            CHECK(prctl(PR_SET_NAME, value) == 0);
        } else if (IS("exec")) {
            CHECK(execv("/proc/self/exe", step) == 0);
        } else {
            step = run_in_child(step);
        }
    }
}

int main(int argc, char **argv)
{
    run(argv + 1);
}
