/* events WHAT [ARGUMENT]: launches, and then does something that a debugger must keep up with. */
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

extern "C" int cuModuleGetFunction(void **, void *, const char *);
extern "C" int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

static jmp_buf landing;

void landmark(int where)
{
    printf("landmark %d\n", where);
}

void escape(bool throws)
{
    if (throws)
        throw std::runtime_error("thrown");
    longjmp(landing, 1);
}

void escapes()
{
    try {
        escape(true); /* the call that throws */
        landmark(-1);
    } catch (const std::exception &) { /* the catch */
        landmark(1);
    }
    if (!setjmp(landing)) {
        escape(false); /* the call that jumps */
        landmark(-2);
    }
    landmark(2); /* after the jump */
}

void *leave(void *)
{
    pthread_exit(nullptr); /* the thread's end */
}

int accumulate()
{
    int local = 1;
    local += 4; /* the first change */
    local += 0;
    local *= 2;
    return local;
}

int main(int argc, char **argv)
{
    void *kernel;
    cuModuleGetFunction(&kernel, nullptr, "matmul");
    auto is = [&](const char *what) { return !strcmp(argv[1], what); };
    if (!is("again"))
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    if (is("escapes"))
        escapes();
    if (is("exec"))
        execl(argv[0], argv[0], "again", nullptr);
    if (is("again"))
        landmark(3);
    if (is("crash"))
        *(volatile int *)8 = 1; /* the crash */
    if (is("local"))
        printf("local %d\n", accumulate());
    if (pthread_t thread; is("thread") && !pthread_create(&thread, nullptr, leave, nullptr))
        pthread_join(thread, nullptr), sleep(1);
    for (int round = 0; is("plugin") && round < 3; round++) {
        void *library = dlopen(argv[2], RTLD_NOW);
        printf("plugin %d\n", ((int (*)(int))dlsym(library, "plugin_entry"))(round));
        dlclose(library);
    }
    puts("done");
}
