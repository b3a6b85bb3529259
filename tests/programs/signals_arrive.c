/* A child sends numbered real-time signals while the one thread launches ever new kernels.
 * Every signal must arrive once, in order, and no other signal may arrive.
 */
#include "runtime.h"

#include <signal.h>
#include <sys/wait.h>

enum { SIGNALS = 3000 };
static volatile sig_atomic_t arrived;

static void on_signal(int signal, siginfo_t *info, void *context)
{
    CHECK(signal == SIGRTMIN && info->si_value.sival_int == arrived);
    arrived++;
}

int main(void)
{
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (signal != SIGCHLD)
            sigaction(signal, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    pid_t parent = getpid(), sender = fork();
    if (sender == 0) {
        for (int number = 0; number < SIGNALS; number++, usleep(200))
            CHECK(sigqueue(parent, SIGRTMIN, (union sigval){number}) == 0);
        _exit(0);
    }
    int status;
    do {
        void *kernel = make_kernel("matmul");
        LAUNCH(kernel);
        FREE_KERNEL(kernel);
    } while (waitpid(sender, &status, WNOHANG) <= 0);
    CHECK(status == 0 && arrived == SIGNALS);
}
