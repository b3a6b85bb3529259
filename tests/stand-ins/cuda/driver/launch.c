/* Puts grids into the device's queue. */
#include <string.h>
#include <unistd.h>

#include "driver.h"

/* Where code for sm_90 looks in constant bank 0. */
enum { THREADS_AT = 0, BLOCKS_AT = 0xc, LOCAL_WINDOW_AT = 0x20, STACK_AT = 0x28, MODULE_BANK_AT = 0xd0 };

int drain(void)
{
    uint64_t submitted = LOAD(gpu->submitted);
    GPU_WAIT_UNTIL(LOAD(gpu->finished) >= submitted && is_running());
    if (LOAD(gpu->has_dumped) && !strstr(getenv("CUDA_COREDUMP_GENERATION_FLAGS") ?: "", "skip_abort"))
        abort();
    return LOAD(gpu->sticky_error);
}

static void fill_bank(struct grid *grid, void **parameters)
{
    struct function *function = grid->function;
    char *bank = memset(in_global(grid->bank, BANK_BYTES), 0, BANK_BYTES);
    *(CuDim3 *)(bank + THREADS_AT) = grid->threads;
    *(CuDim3 *)(bank + BLOCKS_AT) = grid->blocks;
    *(uint64_t *)(bank + LOCAL_WINDOW_AT) = LOCAL_WINDOW;
    *(uint32_t *)(bank + STACK_AT) = STACK_TOP;
    *(uint64_t *)(bank + MODULE_BANK_AT) = function->module->constants.address;
    for (unsigned index = 0; index < function->parameter_count; index++)
        memcpy(bank + PARAMETERS_AT + function->parameters[index].offset, parameters[index], function->parameters[index].bytes);
}

API cuLaunchKernel(struct function *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **parameters, void **extra)
{
    REQUIRE(is_started, CUDA_NOT_INITIALIZED);
    REQUIRE(has_context, CUDA_INVALID_CONTEXT);
    REQUIRE(function, CUDA_INVALID_HANDLE);
    REQUIRE(gx && gy && gz && bx && by && bz && (double)bx * by * bz <= 1024, CUDA_INVALID_VALUE);
    REQUIRE(shared <= SHARED_BYTES - function->shared_bytes && (parameters || !function->parameter_count), CUDA_INVALID_VALUE);
    REQUIRE(!LOAD(gpu->sticky_error), gpu->sticky_error);

    pthread_mutex_lock(&driver_lock);
    load_lazily(function);
    GPU_WAIT_UNTIL(gpu->submitted - LOAD(gpu->finished) < QUEUED_GRIDS);
    struct grid *grid = gpu->grids + gpu->submitted % QUEUED_GRIDS;
    *grid = (struct grid){
        gpu->submitted + 1, grid->bank, function, {gx, gy, gz}, {bx, by, bz}, function->shared_bytes + shared, gettid(),
        .is_announced = is_debugged() && LOAD(gpu->session.announces_launches),
    };
    fill_bank(grid, parameters);
    if (grid->is_announced)
        report_grid(grid);
    PUBLISH(gpu->submitted, grid->id);
    pthread_mutex_unlock(&driver_lock);
    return cudbgEnableLaunchBlocking ? drain() : 0;
}
