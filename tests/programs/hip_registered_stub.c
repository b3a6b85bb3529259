/* Launches through a stub that has no symbol, so that only the runtime knows its name. */
#include "runtime.h"

void __hipRegisterFunction(void **modules, const void *stub, char *function, const char *name);

int main(void)
{
    void *stub = malloc(1);
    __hipRegisterFunction(NULL, stub, "_Z6matmulPf", "_Z6matmulPf");
    LAUNCH(stub);
}
