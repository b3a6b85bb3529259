/* Asks for the names of a registered stub, of an unknown one, and of a made-up function. */
#include "calls.h"

void __hipRegisterFunction(void **modules, const void *stub, char *function, const char *name);

static char stubs[2];
/* Without a device no real one exists. Every pointer in this one leads back to it. */
static void *function[256];

static int copy_name(const void *stub)
{
    const char *name = hipKernelNameRefByPtr(stub, NULL);
    return name ? strlen(strcpy((char *)output, name)) : 0;
}

static void calls(void)
{
    CALL(copy_name, 32, 40, WORD(stubs));
    CALL(copy_name, 32, 40, WORD(stubs + 1));
    CALL(hipKernelNameRef, 64, 0, WORD(function));
}

int main(void)
{
    static void *modules;
    for (int index = 0; index < 256; index++)
        function[index] = function;
    __hipRegisterFunction(&modules, stubs, "_Z16a_long_matmul_nameP", "_Z16a_long_matmul_nameP");
    return list_and_make(calls);
}
