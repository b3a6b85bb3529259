/* See gpu.h. This compiles as C and as C++. */
#include "gpu.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "simulated-gpu"
enum { PAGE = 4096 };

/* In the page before the state. */
struct control {
    pthread_mutex_t lock;
    unsigned rings;
    bool is_lock_wanted;
};
#define CONTROL ((struct control *)((char *)GPU_STATE - PAGE))

static size_t mapped;

static void need(bool succeeded, const char *what)
{
    if (!succeeded)
        perror(what), abort();
}

static void map(int file, size_t bytes)
{
    int flags = MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE;
    need(mmap(CONTROL, bytes, PROT_READ | PROT_WRITE, flags, file, 0) == CONTROL, NAME ": mmap");
    madvise(CONTROL, mapped = bytes, MADV_DONTDUMP);
}

void gpu_create(size_t bytes)
{
    /* It stays open, for `gpu_open` to find. */
    int file = memfd_create(NAME, MFD_CLOEXEC);
    need(file >= 0 && !ftruncate(file, PAGE + bytes), NAME ": memfd");
    map(file, PAGE + bytes);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&CONTROL->lock, &kind);
}

bool gpu_open(pid_t program)
{
    char path[64];
    gpu_close();
    snprintf(path, sizeof path, "/proc/%d/fd", program);
    DIR *files = opendir(path);
    if (!files)
        return false;
    for (struct dirent *entry; !mapped && (entry = readdir(files));) {
        char target[64] = "";
        struct stat status;
        if (readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1) < 0 || !strstr(target, "memfd:" NAME))
            continue;
        int file = openat(dirfd(files), entry->d_name, O_RDWR | O_CLOEXEC);
        if (file >= 0 && !fstat(file, &status) && status.st_size)
            map(file, status.st_size);
        close(file);
    }
    closedir(files);
    return mapped;
}

void gpu_close(void)
{
    if (mapped)
        munmap(CONTROL, mapped);
    mapped = 0;
}

static void take_lock(void)
{
    if (pthread_mutex_lock(&CONTROL->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&CONTROL->lock);
}

void gpu_lock(void)
{
    __atomic_store_n(&CONTROL->is_lock_wanted, true, __ATOMIC_SEQ_CST);
    take_lock();
}

void gpu_unlock(void)
{
    pthread_mutex_unlock(&CONTROL->lock);
}

void gpu_ring(void)
{
    __atomic_add_fetch(&CONTROL->rings, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &CONTROL->rings, FUTEX_WAKE, INT_MAX);
}

unsigned gpu_rings(void)
{
    return __atomic_load_n(&CONTROL->rings, __ATOMIC_SEQ_CST);
}

void gpu_wait(unsigned seen)
{
    struct timespec limit = {0, 20000000};
    syscall(SYS_futex, &CONTROL->rings, FUTEX_WAIT, seen, &limit);
}

/* Only the program holds the other end of the standard input. */
static void *end_with_program(void *unused)
{
    char byte;
    while (read(0, &byte, 1) < 0 && errno == EINTR) {}
    _exit(0);
}

static void be_device(int lifeline, bool (*work)(void))
{
    pthread_t watcher;
    setsid();
    prctl(PR_SET_NAME, NAME);
    dup2(lifeline, 0);
    close_range(1, ~0u, 0);
    pthread_create(&watcher, NULL, end_with_program, NULL);
    for (;;) {
        unsigned seen = gpu_rings();
        take_lock();
        bool is_busy = work();
        gpu_unlock();
        if (!is_busy)
            gpu_wait(seen);
        else if (__atomic_exchange_n(&CONTROL->is_lock_wanted, false, __ATOMIC_SEQ_CST))
            usleep(50);
    }
}

void gpu_start(bool (*work)(void))
{
    int lifeline[2];
    need(!pipe2(lifeline, O_CLOEXEC), NAME ": pipe");
    /* Twice, so that the device is not the program's child. */
    pid_t child = fork();
    need(child >= 0, NAME ": fork");
    if (!child) {
        if (!fork())
            be_device(lifeline[0], work);
        _exit(0);
    }
    close(lifeline[0]);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
}

bool gpu_is_alive(pid_t process)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t bytes = read(file, text, sizeof text - 1);
    close(file);
    text[bytes < 0 ? 0 : bytes] = 0;
    const char *name_end = strrchr(text, ')');
    return name_end && !strchr("ZX", name_end[2]);
}

void gpu_path(char path[4096], const char *name)
{
    /* A debugger may have loaded it by a path through /proc, which ends with the program. */
    static char *file;
    Dl_info library;
    if (!file && dladdr(&mapped, &library))
        file = realpath(library.dli_fname, NULL);
    need(file, NAME ": the library's path");
    snprintf(path, 4096, "%.*s/%s", (int)(strrchr(file, '/') - file), file, name);
}

void gpu_note(const char *kind, const char *format, ...)
{
    char path[4096], text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    gpu_path(path, "notes");
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    dprintf(file, "%s: %s\n", kind, text);
    close(file);
}
