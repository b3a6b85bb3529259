// Threads on every kind of stack, and memory of every kind. It prints where that memory is, and
// then obeys lines: "crash" or "scatter". At the end of input it checks itself.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define PAGE 4096L
#define SMALL_STACK (64 << 10)
#define RESERVED (1L << 40)

const char constant[] = "constant text";
const char *const relocated = constant;
long counter = 1;
__thread long per_thread;

static sem_t arrived;
static volatile int never;

KEPT static void park(const char *name) {
    pthread_setname_np(pthread_self(), name);
    sem_post(&arrived);
    while (!never) pause();
}

static inline __attribute__((always_inline)) void inlined_step(void) {
    park("plain");
    never++;
}

KEPT static void *plain(void *unused) {
    volatile long local = 0x1122334455667788;
    per_thread = 77;
    inlined_step();
    return (void *)local;
}

KEPT static void handler(int number) {
    park(number == SIGUSR1 ? "heap-handler" : "array-handler");
    never++;
}

KEPT static void interrupted(void *stack, int number) {
    volatile char distance[5 * PAGE];
    distance[0] = 0;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SMALL_STACK}, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(number);
    never += distance[0];
}

KEPT static void *heap_handler(void *unused) {
    interrupted(malloc(SMALL_STACK), SIGUSR1);
    return &counter;
}

KEPT static void *array_handler(void *unused) {
    char stack[SMALL_STACK];
    interrupted(stack, SIGUSR2);
    return &counter;
}

KEPT static void in_fiber(void) {
    park("fiber");
    never++;
}

KEPT static void *fiber(void *unused) {
    ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = malloc(SMALL_STACK), .ss_size = SMALL_STACK};
    other.uc_link = &own;
    makecontext(&other, in_fiber, 0);
    swapcontext(&own, &other);
    return &counter;
}

KEPT static void *deep(void *depth) {
    volatile char room[8 * PAGE];
    room[0] = 0;
    if ((long)depth == 100) park("deep");
    else deep((char *)depth + 1);
    return (void *)(long)room[0];
}

// Waits with known values in ymm7, which no C function could promise.
KEPT static void *vectors(void *unused) {
    static const long lanes[4] = {0x1111, 0x2222, 0x3333, 0x4444};
    pthread_setname_np(pthread_self(), "vectors");
    sem_post(&arrived);
    __asm__ volatile("vmovdqu %0, %%ymm7\n1: mov $34, %%eax\nsyscall\njmp 1b"
                     :
                     : "m"(lanes)
                     : "rax", "rcx", "r11");
    return NULL;
}

static char *region(const char *name, long size, int flags, int file) {
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
    if (start == MAP_FAILED) abort();
    printf("%s %p\n", name, start);
    return start;
}

static int file_of(const char *name, long size) {
    int file = open(name, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, size)) abort();
    return file;
}

KEPT static void crash(volatile long *pointer) { *pointer = 1; }

int main(void) {
    void *(*bodies[])(void *) = {plain, heap_handler, array_handler, fiber, deep, vectors};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 4 << 20);
    for (unsigned i = 0; i < sizeof bodies / sizeof *bodies; i++) {
        pthread_t thread;
        pthread_create(&thread, &attributes, bodies[i], NULL);
        sem_wait(&arrived);
    }
    counter = 42;
    char *heap = strdup("heap text");
    printf("constant %p\nrelocated %p\ncounter %p\nheap %p\n", constant, &relocated, &counter, heap);

    char *secret = region("secret", PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    strcpy(secret, "secret text");
    madvise(secret, PAGE, MADV_DONTDUMP);
    strcpy(region("shared", 64 * PAGE, MAP_SHARED | MAP_ANONYMOUS, -1), "shared text");
    strcpy(region("file", PAGE, MAP_SHARED, file_of("shared.bin", PAGE)), "file text");
    strcpy(region("short", 4 * PAGE, MAP_PRIVATE, file_of("short.bin", PAGE)), "short text");
    if (getenv("RESERVE")) {
        char *weights = region("weights", 1 << 30, MAP_PRIVATE, file_of("weights.bin", 1 << 30));
        strcpy(weights + (1 << 29), "changed text");
        char *reserved = region("reserved", RESERVED, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        madvise(reserved, RESERVED, MADV_NOHUGEPAGE);
        strcpy(reserved + RESERVED / 2, "far text");
    }

    char line[32];
    for (puts("ready"), fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!strcmp(line, "crash\n")) crash((long *)16);
        long size = 2 * 66000 * PAGE;
        char *scattered = region("scattered", size, MAP_SHARED | MAP_ANONYMOUS, -1);
        madvise(scattered, size, MADV_NOHUGEPAGE);
        for (long at = 0; at < size; at += 2 * PAGE) scattered[at] = at == size - 2 * PAGE;
        puts("done");
    }
    return counter != 42 || strcmp(heap, "heap text") || strcmp(secret, "secret text");
}
