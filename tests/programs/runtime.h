/* One way to make, launch and free a kernel, on the runtime that the compiler's flags choose.
 * LAUNCH is a macro, so that the runtime's caller is the line that uses it.
 * Every launch has a grid of 2x3x5 and blocks of 7x1x1.
 */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition); \
            _exit(99); \
        } \
    } while (0)

/* Without a device, a real runtime is entered and returns an error. */
#ifdef NO_DEVICE
#define LAUNCHED(call) CHECK((call) != 0)
#else
#define LAUNCHED(call) CHECK((call) == 0)
#endif

#define HELPER __attribute__((unused)) static

HELPER void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

/* Unbuffered, since acctrace may read its own commands from the same input. */
HELPER int read_line(void)
{
    char byte = 0;
    while (byte != '\n')
        if (read(0, &byte, 1) != 1)
            return 0;
    return 1;
}

#if defined CUDA
#include <cuda.h>

HELPER void *make_kernel(const char *name)
{
#ifdef NO_DEVICE
    return strcmp(name, "unmapped") == 0 ? (void *)0x1234 : calloc(1, 4096);
#else
    CUfunction function, stand_in_function(const char *name);
    if (getenv("STAND_IN_OPAQUE") || getenv("STAND_IN_PRIVATE"))
        return stand_in_function(name);
    CHECK(cuModuleGetFunction(&function, NULL, name) == 0);
    return function;
#endif
}

#define LAUNCH(kernel) LAUNCHED(cuLaunchKernel(kernel, 2, 3, 5, 7, 1, 1, 0, NULL, NULL, NULL))
#define FREE_KERNEL(kernel) cuModuleUnload(kernel)

#elif defined HIP
#include <hip/hip_runtime_api.h>

/* The symbols that hipcc gives a kernel on the host: a variable, or in older versions a stub. */
HELPER const void *const matmul_handle __asm__("_Z6matmulPKfS0_Pfi") = &matmul_handle;
HELPER void relu_stub(void) __asm__("_Z19__device_stub__reluPf");
HELPER void relu_stub(void) {}

HELPER void *make_kernel(const char *name)
{
    return strcmp(name, "matmul") == 0 ? (void *)&matmul_handle : (void *)relu_stub;
}

#define LAUNCH(kernel) LAUNCHED(hipLaunchKernel(kernel, (dim3){2, 3, 5}, (dim3){7, 1, 1}, NULL, 0, NULL))
#define FREE_KERNEL(kernel) (void)(kernel)

#elif defined OPENCL
#include "opencl.h"
#endif
