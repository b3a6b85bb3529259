// Parks threads under every kind of frame, then traps.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inlined.h"

#define APART __attribute__((noinline))

enum colour { RED, GREEN_AS_GRASS };
typedef struct point { int x, y; } point_t;

point_t origin_of_all = {1, 2};
enum colour favourite = GREEN_AS_GRASS;
char zeroed[1 << 16];
volatile int sink;
static sem_t parked;

APART void park(void) {
    sem_post(&parked);
    while (sink != -1)
        pause();
    sink++;
}

static inline __attribute__((always_inline)) void middle(int n) {
    sink += n;
    innermost(n + 1);
    sink -= n;
}

APART static int recurse(int depth) {
    if (depth == 0) {
        middle(sink);
        return 0;
    }
    int below = recurse(depth - 1);
    sink = below;
    return below + sink;
}

APART void jumps_last(int n) {
    sink = n;
    park();
}

APART void jumps_first(int n) {
    sink = n;
    jumps_last(n + 1);
}

static int compare(const void *one, const void *other) {
    innermost(*(const int *)one);
    return *(const int *)one - *(const int *)other;
}

static void on_fault(int number) {
    middle(number);
}

static void on_signal(int number) {
    *(volatile int *)(long)(number - SIGUSR1) = 1;
    sink++;
}

APART __attribute__((cold)) void rarely(void) {
    park();
    sink++;
}

APART int mostly_hot(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        int square = i * i;
        sum += square + sink;
    }
    if (n == 7) {
        rarely();
        sum *= sink;
    }
    return sum;
}

static void *worker(void *which) {
    static char other_stack[1 << 16];
    int numbers[] = {3, 1, 2};
    switch ((long)which) {
    case 0:
        sink = recurse(sink % 1 + 3);
        break;
    case 1:
        jumps_first(sink);
        break;
    case 2:
        qsort(numbers, 3, sizeof *numbers, compare);
        break;
    case 3:
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
        raise(SIGUSR1);
        break;
    default:
        sink = mostly_hot((long)which + 3);
    }
    return NULL;
}

int main(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    sem_init(&parked, 0, 0);
    signal(SIGUSR1, on_signal);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    for (long which = 0; which < 5; which++) {
        pthread_t thread;
        pthread_create(&thread, &small, worker, (void *)which);
        sem_wait(&parked);
    }
    usleep(20000);
    abort();
}
