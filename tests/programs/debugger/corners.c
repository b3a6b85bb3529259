/* corners WHAT: says `ready`, gets into a state that is awkward for a tracer, and checks itself. */
#include "../runtime.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

volatile long count;
static char stack[1 << 16];

__attribute__((noipa)) int touch(void *unused)
{
    count++;
    return 0;
}

/* Its first instruction has one byte, and must not run twice. */
void pushes(void);
__asm__(".text; .globl pushes; .type pushes, @function; pushes: .cfi_startproc; push %rbx;"
        ".cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc; .size pushes, . - pushes");

__attribute__((naked, noipa)) void pops(void)
{
    __asm__("pushfq; nop; popfq; nop; nop");
    __asm__("ret");
}

void on_signal(int signal)
{
    count++;
}

static int is_traced(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(fread(status, 1, sizeof status - 1, file) && !fclose(file));
    return atoi(strstr(status, "TracerPid:") + 10);
}

static void *idle(void *unused)
{
    for (;;)
        pause();
}

static void *execute_when_traced(void *unused)
{
    /* A stop can come and go before this thread has seen it. */
    while (!is_traced() && !poll(&(struct pollfd){0, POLLIN}, 1, 0))
        ;
    execl("/bin/sh", "sh", "-c", "read line; echo finished", NULL);
    abort();
}

static int touch_after_a_line(void *unused)
{
    say("ready");
    read_line();
    return touch(NULL);
}

static void *outlive_main(void *unused)
{
    read_line();
    touch(NULL);
    read_line();
    say("finished");
    exit(0);
}

static void spawn(int (*child)(void *), int flags)
{
    int status;
    CHECK(waitpid(clone(child, stack + sizeof stack, flags | SIGCHLD, NULL), &status, 0) > 0 && status == 0);
}

static void *spawn_and_exit(void *unused)
{
    spawn(touch_after_a_line, CLONE_VM | CLONE_VFORK);
    say("finished");
    exit(0);
}

static void wait_under_ignored_signals(void)
{
    pid_t parent = getpid(), child = fork();
    while (!child && !kill(parent, SIGCHLD))
        usleep(20000);
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, 300) == 0);
    kill(child, SIGKILL);
}

int main(int argc, char **argv)
{
#define IS(what) !strcmp(argv[1], what)
    pthread_t thread;
    sigset_t all, none;
    sigfillset(&all), sigemptyset(&none);
    signal(SIGUSR1, on_signal);
    if (IS("spawning"))
        pthread_create(&thread, NULL, spawn_and_exit, NULL), idle(NULL);
    if (IS("exec")) {
        pthread_create(&thread, NULL, execute_when_traced, NULL);
        for (int index = 0; index < 500; index++)
            pthread_create(&thread, NULL, idle, NULL);
        say("ready"), idle(NULL);
    }
    if (IS("ppoll"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    say("ready");
    if (IS("ppoll"))
        CHECK(ppoll(&(struct pollfd){0, POLLIN}, 1, NULL, &none) == 1);
    read_line();
    if (IS("leader"))
        pthread_create(&thread, NULL, outlive_main, NULL), pthread_exit(NULL);
    if (IS("sigreturn"))
        pushes();
    if (IS("popf"))
        pops();
    if (IS("copy"))
        spawn(touch, CLONE_VFORK);
    if (IS("epoll"))
        wait_under_ignored_signals();
    say("finished");
}
