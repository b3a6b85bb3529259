/* The runtime of the mock accelerator. Every function that returns an int returns a mockResult. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum mockResult {
    MOCK_SUCCESS,
    MOCK_INVALID_VALUE,
    MOCK_OUT_OF_MEMORY,
    MOCK_NO_DEVICE,
    MOCK_INVALID_SOURCE,
    MOCK_NOT_FOUND,
    MOCK_LAUNCH_FAILED,
};

enum mockQuery { MOCK_PARAMETER_COUNT = 1, MOCK_PARAMETER_TYPE, MOCK_PARAMETER_NAME };

typedef uint64_t mockModule;
typedef const struct mockKernel *mockKernel;

/* Starts the device, once: up to 132 units, each with room for 32 to 2048 lanes. */
int mockInit(unsigned units, unsigned lanes_per_unit);
/* Why this thread's last call failed. */
const char *mockLastError(void);

/* The addresses are the device's. Freeing and copying wait until all launches have ended. */
int mockMalloc(void **address, size_t bytes);
int mockFree(void *address);
int mockCopyToDevice(void *to, const void *from, size_t bytes);
int mockCopyToHost(void *to, const void *from, size_t bytes);

/* Compiles a source file. */
int mockModuleLoad(mockModule *module, const char *path);
int mockModuleUnload(mockModule module);
int mockModuleGetKernel(mockKernel *kernel, mockModule module, const char *name);

const char *mockKernelName(mockKernel kernel);
/* MOCK_PARAMETER_COUNT gives a uint32_t. */
int mockKernelInfo(mockKernel kernel, unsigned query, size_t size, void *value, size_t *needed);
/* MOCK_PARAMETER_TYPE and MOCK_PARAMETER_NAME give a text. */
int mockParameterInfo(mockKernel kernel, unsigned index, unsigned query, size_t size, void *value, size_t *needed);

/* Returns at once. A stream is any number; launches on the same one run in order.
 * `shared_bytes` are added to the kernel's last shared array. */
int mockLaunch(mockKernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
               unsigned block_y, unsigned block_z, unsigned shared_bytes, uint64_t stream, void **parameters);
/* Waits for all launches. MOCK_LAUNCH_FAILED if one has faulted since the last call. */
int mockSynchronize(void);
