/* looked_up LIBCUDA: gets its launch function as a static cudart does, and launches 7 times. */
#include "runtime.h"

#include <dlfcn.h>

typedef int launch_kernel(void *, int, int, int, int, int, int, int, void *, void *, void *);
enum { CUDA_VERSION = 12000, LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

static void launch(launch_kernel *function, int times)
{
    while (times--)
        function(calloc(1, 4096), 2, 3, 5, 7, 1, 1, 0, NULL, NULL, NULL);
}

int main(int argc, char **argv)
{
    void *cuda = dlopen(argv[1], RTLD_NOW);
    CHECK(cuda);
    launch(dlsym(cuda, "cuLaunchKernel"), 1);
    int (*look_up)(const char *, launch_kernel **, int, long, int *) = dlsym(cuda, "cuGetProcAddress_v2");
    for (int flags = LEGACY_STREAM; flags <= PER_THREAD_STREAM; flags++) {
        launch_kernel *function = NULL;
        CHECK(look_up("cuLaunchKernel", &function, CUDA_VERSION, flags, NULL) == 0 && function);
        launch(function, 2 * flags);
    }
}
