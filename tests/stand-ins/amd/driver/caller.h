/* The thread that has made a system call, which a seccomp filter has passed on to us. */
#pragma once
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../state.h"

static pid_t caller;

static bool copy_in(void *to, uint64_t from, size_t bytes)
{
    return process_vm_readv(caller, &(struct iovec){to, bytes}, 1, &(struct iovec){(void *)from, bytes}, 1, 0) == bytes;
}

static bool copy_out(uint64_t to, const void *from, size_t bytes)
{
    return process_vm_writev(caller, &(struct iovec){(void *)from, bytes}, 1, &(struct iovec){(void *)to, bytes}, 1, 0) == bytes;
}

static int descriptor_of(pid_t process, int number)
{
    int handle = syscall(SYS_pidfd_open, process, 0), copy = syscall(SYS_pidfd_getfd, handle, number, 0);
    close(handle);
    return copy;
}

/* The very thread, as the kernel has it. */
static bool is_caller_tracer_of(pid_t process)
{
    char text[4096], wanted[64];
    snprintf(text, sizeof text, "/proc/%d/status", process);
    snprintf(wanted, sizeof wanted, "\nTracerPid:\t%d\n", caller);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = read(file, text, sizeof text - 1);
    close(file);
    return bytes > 0 && memmem(text, bytes, wanted, strlen(wanted));
}
