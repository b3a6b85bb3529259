/* Launches from a signal handler that runs on a stack of its own. */
#include "runtime.h"

#include <signal.h>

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
    sigaltstack(&(stack_t){malloc(1 << 17), 0, 1 << 17}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    return 0;
}
