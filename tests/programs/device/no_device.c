/* Initialises the real libcuda, launches, and says what a debugger has left in the process.
 * The variables are looked up, since a reference would give the program copies of its own.
 */
#define _GNU_SOURCE
#include "../runtime.h"

#include <dlfcn.h>

static unsigned variable(const char *name)
{
    unsigned *address = dlsym(RTLD_DEFAULT, name);
    CHECK(address);
    return *address;
}

int main(void)
{
    const char *names[] = {"cudbgIpcFlag", "cudbgApiClientPid", "cudbgApiClientRevision",
                           "cudbgDebuggerCapabilities", "cudbgDebuggerInitialized", "cudbgInjectionPath"};
    CHECK(cuInit(0) != CUDA_SUCCESS);
    LAUNCH(make_kernel("matmul"));
    for (unsigned index = 0; index < sizeof names / sizeof *names; index++)
        CHECK(variable(names[index]) == 0);
    say(dlopen("libcudadebugger.so.1", RTLD_LAZY | RTLD_NOLOAD) ? "the engine is loaded" : "no engine is loaded");
}
