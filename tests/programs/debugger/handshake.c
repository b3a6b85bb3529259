/* A service whose main thread, at each line, faults into a handler that waits for another thread.
 * The other thread says so when it takes SIGINT. */
#include "../runtime.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

static volatile int is_asked;
static char *page;
static pthread_t helper;

static void on_fault(int number)
{
    for (is_asked = 1; is_asked;)
        usleep(1000);
}

static void on_interrupt(int number)
{
    say(pthread_equal(pthread_self(), helper) ? "the helper is interrupted" : "another is interrupted");
}

static void *help(void *unused)
{
    for (;; usleep(1000))
        if (is_asked)
            mprotect(page, 1, PROT_WRITE), is_asked = 0;
    return NULL;
}

__attribute__((noipa)) void touch(char *place)
{
    *place = 1;
}

int main(void)
{
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    signal(SIGINT, on_interrupt);
    pthread_create(&helper, NULL, help, NULL);
    for (say("ready"); read_line(); say("pong")) {
        mprotect(page, 1, PROT_NONE);
        touch(page);
    }
}
