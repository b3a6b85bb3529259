/* counted THREADS CALLS [MISCHIEF]: each thread calls `exercise` so often, and checks every result.
 * With no CALLS it is a service. MISCHIEF has `s` for a storm of signals, and `f` for forks,
 * spawns and short-lived threads that call `exercise` too.
 */
#include "../runtime.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static long calls;
static atomic_int done;
static atomic_long progress[256], sent, received;
volatile long watched;
long table[4] = {3, 5, 7, 11};

__attribute__((noipa)) static long triple(long value)
{
    return value * 3;
}

long (*indirect)(long) = triple;

/* It has each kind of instruction that needs care when it runs out of its place. */
__attribute__((noipa)) long exercise(long value)
{
    char copy[200], *to = copy;
    size_t length = sizeof copy;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(length) : "a"(value) : "memory");
    long number = SYS_getppid;
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11");
    __asm__ volatile("pushfq; popfq" : : : "memory", "cc");
    long sum = table[1] + indirect(value) + triple(value);
    if (value & 1)
        sum += table[value & 3];
    return sum + (copy[199] == (char)value) + (number <= 0);
}

static void check(long value)
{
    CHECK(exercise(value) == 5 + 6 * value + (value & 1 ? (value & 2 ? 11 : 5) : 0) + 1);
}

static void *work(void *number)
{
    for (long value = 0; calls ? value < calls : !done; value++) {
        check(value);
        progress[(long)number]++;
        if (!number)
            watched = value; /* the write */
        if (!calls)
            usleep(200);
    }
    return NULL;
}

static void *check_once(void *unused)
{
    check(-1);
    return NULL;
}

static void *breed(void *unused)
{
    for (; !done; usleep(1000)) {
        pid_t children[3];
        if (!(children[0] = fork()))
            check(-1), _exit(0);
        if (!(children[1] = vfork()))
            check(-1), _exit(0);
        CHECK(posix_spawn(&children[2], "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) == 0);
        for (int status, index = 0; index < 3; index++) {
            CHECK(TEMP_FAILURE_RETRY(waitpid(children[index], &status, 0)) > 0);
            CHECK(status == 0 || !fprintf(stderr, "child %d ended with status %#x\n", index, status));
        }
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, check_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    return NULL;
}

static void on_signal(int signal)
{
    received++;
}

static void *pester(void *thread)
{
    for (; !done; usleep(300))
        if (sent - received < 8 && pthread_kill(*(pthread_t *)thread, SIGRTMIN) == 0)
            sent++;
    while (received != sent)
        usleep(1000);
    return NULL;
}

static atomic_int pestering;

static void *work_and_linger(void *number)
{
    work(number);
    progress[255] = 1;
    while (pestering)
        usleep(1000);
    return NULL;
}

__attribute__((noipa)) void finished(void)
{
    say("finished");
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]);
    const char *mischief = argc > 3 ? argv[3] : "";
    calls = atol(argv[2]);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    if (calls)
        LAUNCH(make_kernel("matmul"));
    pthread_t threads[count], breeder, pesterer;
    pestering = !!strchr(mischief, 's');
    for (long number = 0; number < count; number++)
        pthread_create(&threads[number], NULL, number ? work : work_and_linger, (void *)number);
    if (pestering)
        pthread_create(&pesterer, NULL, pester, &threads[0]);
    if (strchr(mischief, 'f'))
        pthread_create(&breeder, NULL, breed, NULL);
    if (!calls) {
        for (say("ready"); read_line(); say("pong"))
            for (long number = 0; number < count; number++)
                for (long before = progress[number]; progress[number] < before + 2;)
                    usleep(500);
        done = 1;
    }
    for (long number = 1; number < count; number++)
        pthread_join(threads[number], NULL);
    while (!progress[255])
        usleep(1000);
    done = 1;
    if (pestering)
        pthread_join(pesterer, NULL);
    pestering = 0;
    pthread_join(threads[0], NULL);
    if (strchr(mischief, 'f'))
        pthread_join(breeder, NULL);
    finished();
}
