/* Starting the driver, and its one context. */
#include <stdio.h>
#include <unistd.h>

#include "driver.h"

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
bool is_started;
__thread bool has_context;

static void start(void)
{
#ifdef HAS_ATTACH_FD
    cudbgPreInit();
#endif
    if (settings()->lacks_device)
        return;
    gpu_create(sizeof *gpu);
    gpu->program = getpid();
    uint64_t banks = reserve(QUEUED_GRIDS * BANK_BYTES, CONSTANTS);
    for (int index = 0; index < QUEUED_GRIDS; index++)
        gpu->grids[index].bank = banks + index * BANK_BYTES;
    gpu_start(work);
    start_debugger_half();
    is_started = true;
}

API cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return is_started ? 0 : CUDA_NO_DEVICE;
}

API cuDriverGetVersion(int *version)
{
    *version = settings()->major * 1000 + settings()->minor * 10;
    return 0;
}

API cuDeviceGet(int *device, int ordinal)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    *device = 0;
    return ordinal ? CUDA_INVALID_VALUE : 0;
}

API cuDeviceGetName(char *name, int size, int device)
{
    return snprintf(name, size, DEVICE_NAME) < 0;
}

API cuDevicePrimaryCtxRetain(uint64_t *context, int device)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    pthread_mutex_lock(&driver_lock);
    if (!gpu->has_context) {
        gpu->has_context = true;
        if (is_debugged())
            report_context(CUDBG_EVENT_CTX_CREATE);
    }
    pthread_mutex_unlock(&driver_lock);
    *context = CONTEXT;
    return 0;
}

API cuCtxSetCurrent(uint64_t context)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    REQUIRE(!context || context == CONTEXT, CUDA_INVALID_CONTEXT);
    pthread_mutex_lock(&driver_lock);
    if (has_context != !!context && is_debugged() && !has_capability(CUDBG_DEBUGGER_CAPABILITY_NO_CONTEXT_PUSH_POP_EVENTS))
        report_context(context ? CUDBG_EVENT_CTX_PUSH : CUDBG_EVENT_CTX_POP);
    pthread_mutex_unlock(&driver_lock);
    has_context = context;
    return 0;
}

API cuCtxGetCurrent(uint64_t *context)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    *context = has_context ? CONTEXT : 0;
    return 0;
}

API cuCtxSynchronize(void)
{
    return has_context ? drain() : CUDA_INVALID_CONTEXT;
}
