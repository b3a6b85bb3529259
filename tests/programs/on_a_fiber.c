/* on_a_fiber heap|guarded: launches on a small stack, and checks the memory below it. */
#include "runtime.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { BELOW = 8192, PAGE = 4096 };
static void *kernel;

static void fiber(void)
{
    LAUNCH(kernel);
}

int main(int argc, char **argv)
{
    static char zeros[BELOW];
    int guarded = strcmp(argv[1], "guarded") == 0, size = guarded ? 1 << 16 : 2048;
    char *below = calloc(1, BELOW + size), *stack = below + BELOW;
    if (guarded) {
        stack = (char *)mmap(NULL, PAGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
        CHECK(mprotect(stack, size, PROT_READ | PROT_WRITE) == 0);
    }
    kernel = make_kernel("matmul");
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){stack, 0, size};
    inside.uc_link = &outside;
    makecontext(&inside, fiber, 0);
    swapcontext(&outside, &inside);
    CHECK(memcmp(below, zeros, BELOW) == 0);
}
