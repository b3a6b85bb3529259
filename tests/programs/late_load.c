/* late_load LIBCUDA NAME [wait|hurry]: loads the library and launches once. With `wait` it reads a
 * line before each of loading, launching and exiting; with `hurry`, not before launching.
 */
#include "runtime.h"

#include <dlfcn.h>

static void step(int argc, const char *next)
{
    if (argc > 3) {
        printf("ready to %s\n", next);
        fflush(stdout);
        read_line();
    }
}

int main(int argc, char **argv)
{
    step(argc, "load");
    void *cuda = dlopen(argv[1], RTLD_NOW), *kernel;
    CHECK(cuda);
    int (*get)(void **, void *, const char *) = dlsym(cuda, "cuModuleGetFunction");
    int (*launch)(void *) = dlsym(cuda, "cuLaunch");
    CHECK(get(&kernel, NULL, argv[2]) == 0);
    if (argc > 3 && strcmp(argv[3], "wait") == 0)
        step(argc, "launch");
    launch(kernel);
    step(argc, "exit");
}
