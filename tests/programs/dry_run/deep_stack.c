/* Waits 50 calls and a signal handler deep, after printing its registers and glibc's backtrace. */
#include "../runtime.h"
#include <alloca.h>
#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>

static void handler(int signal)
{
    static const int dwarf_order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    void *callers[100];
    ucontext_t context;
    int count = backtrace(callers, 100);
    getcontext(&context);
    for (int index = 0; index < 17; index++)
        printf("%llu ", context.uc_mcontext.gregs[dwarf_order[index]]);
    for (int index = 1; index < count; index++)
        printf("%lu ", (unsigned long)callers[index]);
    say("");
    read_line();
}

static int descend(int depth);

/* Only its frame pointer says how large this frame is. */
__attribute__((noipa)) static int with_alloca(int depth)
{
    volatile char *room = alloca(depth * 8 + 1);
    *room = 0;
    return descend(depth - 1) + *room;
}

__attribute__((noipa)) static int descend(int depth)
{
    volatile int result = depth == 0 ? raise(SIGUSR1) : depth % 8 ? descend(depth - 1) : with_alloca(depth);
    return result;
}

int main(void)
{
    signal(SIGUSR1, handler);
    return descend(50);
}
