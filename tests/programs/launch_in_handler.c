/* Launches from a signal handler that runs on a stack of its own. */
#include "runtime.h"

#include <signal.h>
#include <sys/mman.h>

static void *kernel;

static void handler(int signal)
{
    LAUNCH(kernel);
}

__attribute__((noipa)) static void interrupted(void)
{
    CHECK(raise(SIGUSR1) == 0);
}

int main(void)
{
    kernel = make_kernel("matmul");
    char *guard = mmap(NULL, 4096 + (1 << 17), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard + 4096, 1 << 17, PROT_READ | PROT_WRITE);
    sigaltstack(&(stack_t){guard + 4096, 0, 1 << 17}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    return 0;
}
