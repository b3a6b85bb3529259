/* Device memory and streams. All launches share one queue, which only a non-blocking stream passes. */
#include "driver.h"

#pragma GCC diagnostic ignored "-Wunused-function"
#include "../../device.h"
#include "../../streams.h"

uint64_t reserve(uint64_t bytes, enum use use)
{
    static uint64_t used;
    if (gpu->region_count == COUNT(gpu->regions) || used > sizeof gpu->memory || bytes > sizeof gpu->memory - used)
        return 0;
    uint64_t address = GLOBAL_BASE + used;
    /* With a gap, in which an overrun faults. */
    used += (bytes + 1023) / 512 * 512;
    gpu->regions[gpu->region_count] = (struct region){address, bytes, use};
    STORE(gpu->region_count, gpu->region_count + 1);
    return address;
}

static struct region *buffer_at(uint64_t address, uint64_t bytes)
{
    struct region *region = region_at(address, bytes);
    return region && region->use == BUFFER ? region : NULL;
}

API cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    pthread_mutex_lock(&driver_lock);
    *address = reserve(bytes, BUFFER);
    pthread_mutex_unlock(&driver_lock);
    return *address ? 0 : CUDA_OUT_OF_MEMORY;
}

/* The device has it at another address. */
API cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    uint64_t address;
    int error = cuMemAlloc_v2(&address, bytes);
    *host = error ? NULL : in_global(address, bytes);
    return error;
}

API cuMemHostGetDevicePointer_v2(uint64_t *address, char *host, unsigned flags)
{
    *address = GLOBAL_BASE + (host - gpu->memory);
    return buffer_at(*address, 1) ? 0 : CUDA_INVALID_VALUE;
}

API cuMemFree_v2(uint64_t address)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    struct region *buffer = buffer_at(address, 1);
    REQUIRE(buffer && buffer->address == address, CUDA_INVALID_VALUE);
    int error = drain();
    buffer->use = FREED;
    return error;
}

API cuMemGetAddressRange_v2(uint64_t *base, size_t *bytes, uint64_t address)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    struct region *buffer = buffer_at(address, 1);
    REQUIRE(buffer, CUDA_NOT_FOUND);
    *base = buffer->address, *bytes = buffer->bytes;
    return 0;
}

/* As on a real device, no copy ends while a debugger has it suspended. */
static int transfer(void *host, uint64_t address, size_t bytes, void *stream, bool is_upload)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    REQUIRE(buffer_at(address, bytes), CUDA_INVALID_VALUE);
    GPU_WAIT_UNTIL(is_running());
    int error = is_non_blocking(stream) ? LOAD(gpu->sticky_error) : drain();
    char *device = in_global(address, bytes);
    return error ?: is_upload ? copy(device, host, bytes) : copy(host, device, bytes);
}

static int query(void *stream)
{
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    bool is_done = is_non_blocking(stream) || LOAD(gpu->finished) == LOAD(gpu->submitted);
    return LOAD(gpu->sticky_error) ?: is_done ? 0 : CUDA_NOT_READY;
}

API cuMemcpyHtoD_v2(uint64_t to, void *from, size_t bytes) { RETURN(transfer(from, to, bytes, NULL, true)); }
API cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) { RETURN(transfer(to, from, bytes, NULL, false)); }
API cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, void *stream) { RETURN(transfer(to, from, bytes, stream, false)); }
API cuStreamCreate(void **out, unsigned flags) { RETURN(create_stream(out, flags)); }
API cuStreamDestroy_v2(void *stream) { RETURN(destroy_stream(stream)); }
API cuStreamQuery(void *stream) { RETURN(query(stream)); }
API cuStreamSynchronize(void *stream) { RETURN(query(stream) == CUDA_NOT_READY ? drain() : query(stream)); }
API cuStreamIsCapturing(void *stream, int *status) { RETURN(is_capturing(stream, status)); }
API cuThreadExchangeStreamCaptureMode(int *mode) { RETURN(exchange_capture_mode(mode)); }
