// Crashes in one of several places that have no unwind information.
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void at_entry(void), restorer(void);
__asm__(".text\n.type at_entry, @function\nat_entry: ud2\n.size at_entry, 2\n"
        "nop\nrestorer: mov $15, %rax\nsyscall\n");

// push %rbp; mov %rsp,%rbp; push $0; then ud2, or else with %rbp cleared first.
static const char with_frame[] = "\x55\x48\x89\xe5\x6a\x00\x0f\x0b";
static const char without_frame[] = "\x31\xed\x6a\x00\x0f\x0b";

static void handler(int number) {
    __builtin_trap();
}

static void calls(void (*function)(void)) {
    function();
}

static void raises(void) {
    struct { void *handler; long flags; void *restorer; long mask; } action = {
        handler, 0x04000000, restorer};
    syscall(SYS_rt_sigaction, 10, &action, 0, 8);
    syscall(SYS_kill, getpid(), 10);
}

int main(int count, char **words) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code + 16, with_frame, sizeof with_frame);
    memcpy(code + 48, without_frame, sizeof without_frame);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    calls(!strcmp(words[1], "null")      ? 0
          : !strcmp(words[1], "entry")   ? at_entry
          : !strcmp(words[1], "signal")  ? raises
          : !strcmp(words[1], "framed")  ? (void (*)(void))(code + 16)
                                         : (void (*)(void))(code + 48));
}
