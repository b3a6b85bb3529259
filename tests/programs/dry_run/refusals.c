/* Functions that a dry run must not answer for, and some close to them that it must. */
#include "calls.h"
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

static pthread_mutex_t mutexes[2];
static pthread_rwlock_t rwlock;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static __thread int thread_number = 1;
static char *device;

static long load(long *address) { return *address; }
static long write_constant(void) { return *(volatile char *)"constant" = 1; }
static long divide(long a, long b) { return a / b; }
static long misaligned(void) { __asm__ volatile("movaps %0, %%xmm0" : : "m"(output[1]) : "xmm0"); return 0; }
static long read_device(void) { return *device; }
static long print(void) { return write(1, "printed\n", 8); }
static long identify(void) { __asm__ volatile("cpuid" : : : "rax", "rbx", "rcx", "rdx"); return 0; }
static long undefined_flag(void) { __asm__ volatile("imul %%edi, %%edi; jz 1f; 1:" : : : "rdi"); return 0; }
static long undefined_register(void) { long value; __asm__ volatile("mov %%r12, %0" : "=a"(value)); return value; }
static long undefined_memory(void) { return *(volatile long *)malloc(8); }
static long forever(void) { for (;;) output[0]++; }
static long recurse(long depth) { volatile char room[4000]; room[0] = 1; return depth ? recurse(depth + 1) + room[0] : 0; }
static long lock(long index) { return pthread_mutex_lock(&mutexes[index]); }
static long read_lock(void) { return pthread_rwlock_rdlock(&rwlock); }
static long write_lock(void) { return pthread_rwlock_wrlock(&rwlock); }
static long spin(void) { return pthread_spin_lock(&spinlock); }
static long which_thread(void) { return thread_number; }
static long count(void) { return ++output[0]; }
static long has_breakpoint(void) { return 42; }
static long was_made_for_real(void) { return for_real; }

static void *hold_locks(void *unused)
{
    thread_number = 2;
    CHECK(lock(1) == 0 && read_lock() == 0 && spin() == 0);
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_spin_init(&spinlock, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(lock(0) == 0 && pthread_create(&thread, NULL, hold_locks, NULL) == 0);
    pthread_barrier_wait(&barrier);
    CHECK((device = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0)) != MAP_FAILED);
    CHECK(pwrite(open("/proc/self/mem", O_RDWR), "\xcc", 1, WORD(has_breakpoint)) == 1);
#define LIST(function) CALL(function, 64, 0, 0)
    LIST(load), LIST(write_constant), LIST(divide), LIST(misaligned), LIST(read_device), LIST(print), LIST(identify);
    LIST(undefined_flag), LIST(undefined_register), LIST(undefined_memory), LIST(forever), LIST(recurse), LIST(lock);
    LIST(read_lock), LIST(write_lock), LIST(spin), LIST(which_thread), LIST(count), LIST(has_breakpoint);
    LIST(was_made_for_real);
    say("ready");
    read_line();
    for_real = 1;
    long *late = mmap(NULL, 1 << 26, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *late = 7;
    printf("mapped %lu\n", WORD(late));
    say("changed");
    read_line();
}
