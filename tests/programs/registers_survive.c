/* registers_survive NAME: launches with a pattern in every register, and checks them afterwards,
 * along with the rounding mode, the signal mask, the signal stack and the fault handler.
 */
#include "runtime.h"

#include <signal.h>
#include <xmmintrin.h>

#define GENERAL "rax, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"
#define VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"

unsigned char before[14 * 8 + 16 * 32], after[sizeof before];

void launch_with_patterns(void *kernel);
__asm__(
    ".text\n"
    "launch_with_patterns:\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15, r15\n push %\\r\n .endr\n"
    ".set at, 0\n"
    ".irp r, " GENERAL "\n mov before+at(%rip), %\\r\n .set at, at+8\n .endr\n"
    ".irp n, " VECTORS "\n vmovdqu before+at(%rip), %ymm\\n\n .set at, at+32\n .endr\n"
    "call *cuLaunch@GOTPCREL(%rip)\n"
    ".set at, 0\n"
    ".irp r, " GENERAL "\n mov %\\r, after+at(%rip)\n .set at, at+8\n .endr\n"
    ".irp n, " VECTORS "\n vmovdqu %ymm\\n, after+at(%rip)\n .set at, at+32\n .endr\n"
    ".irp r, r15, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
    "ret\n");

static void on_fault(int signal)
{
    CHECK(!"a fault reached the program");
}

int main(int argc, char **argv)
{
    for (size_t index = 0; index < sizeof before; index++)
        before[index] = index * 37 + index / 256 + 1;
    stack_t stack = {malloc(1 << 16), 0, 1 << 16}, stack_after;
    sigset_t mask, mask_after;
    sigemptyset(&mask);
    sigemptyset(&mask_after);
    sigaddset(&mask, SIGUSR2);
    sigaddset(&mask, SIGSEGV);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    sigaltstack(&stack, NULL);
    signal(SIGSEGV, on_fault);
    void *kernel = make_kernel(argv[1]);
    say("ready");
    read_line();

    unsigned rounding = _mm_getcsr();
    launch_with_patterns(kernel);
    CHECK(memcmp(before, after, sizeof before) == 0);
    CHECK(_mm_getcsr() == rounding);
    sigprocmask(SIG_SETMASK, NULL, &mask_after);
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        CHECK(sigismember(&mask, signal) == sigismember(&mask_after, signal));
    sigaltstack(NULL, &stack_after);
    CHECK(stack_after.ss_sp == stack.ss_sp && stack_after.ss_size == stack.ss_size);
    CHECK(signal(SIGSEGV, SIG_DFL) == on_fault);
    LAUNCH(make_kernel("matmul"));
    say("intact");
}
