/* Handles of both types, across the unload of another module and of their own. */
#include "vendor.h"

int main(int argc, char **argv)
{
    void *modules[2], *kept, *dropped, *kernel, *derived, *unchanged;
    OK(cuModuleLoadData(OUT(modules[0]), "") || cuModuleLoadData(OUT(modules[1]), ""));
    OK(cuModuleGetFunction(OUT(kept), modules[0], "kept") || cuModuleGetFunction(OUT(dropped), modules[1], "dropped"));
    OK(cuLibraryGetKernel(OUT(kernel), modules[0], "library") || cuKernelGetFunction(OUT(derived), kernel));
    unchanged = kept;
    CHECK(cuModuleGetFunction(OUT(unchanged), modules[0], "missing") != 0);
    if (argc > 1)
        wait_for_line();
    LAUNCH(dropped);
    OK(cuModuleUnload(modules[1]));
    LAUNCH(kept);
    LAUNCH(kernel);
    LAUNCH(derived);
}
