/* Runs the grids one after another, with their warps interleaved in the same way each time. */
#include <time.h>

#include "device.h"

enum { ILLEGAL_ADDRESS = 700, ROUNDS = 16 };

#define WARPS_WHERE(name, condition) \
    uint64_t name(unsigned sm) \
    { \
        uint64_t mask = 0; \
        for (struct block *block = gpu->blocks + sm; block < gpu->blocks + BLOCKS; block += SMS) \
            EACH_BIT(slot, block->warps) \
                mask |= (uint64_t)(gpu->warps[sm][slot].condition != 0) << slot; \
        return mask; \
    }
WARPS_WHERE(valid_warps, valid)
WARPS_WHERE(broken_warps, hit)
WARPS_WHERE(faulted_warps, exception)

static bool has_any(uint64_t (*warps)(unsigned sm))
{
    for (unsigned sm = 0; sm < SMS; sm++)
        if (warps(sm))
            return true;
    return false;
}

static uint64_t volume(CuDim3 size)
{
    return (uint64_t)size.x * size.y * size.z;
}

static CuDim3 position(uint64_t number, CuDim3 size)
{
    return (CuDim3){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

static void start_warp(struct block *block, unsigned slot, unsigned first_thread)
{
    struct warp *warp = &gpu->warps[block->sm][slot];
    struct grid *grid = block->grid;
    __builtin_memset(warp, 0, offsetof(struct warp, lanes));
    warp->block = block, warp->slot = slot, warp->predicates[PT] = true;
    for (unsigned index = 0; index < LANES && first_thread + index < volume(grid->threads); index++) {
        struct lane *lane = warp->lanes + index;
        lane->pc = grid->function->address, lane->depth = 0, lane->predicates[PT] = true;
        lane->thread = position(first_thread + index, grid->threads);
        warp->valid |= 1u << index;
    }
    block->warps |= 1ull << slot;
}

static void start_block(struct block *block, struct grid *grid)
{
    unsigned sm = (block - gpu->blocks) % SMS, threads = volume(grid->threads);
    if (__builtin_popcountll(~valid_warps(sm)) * LANES < threads)
        return;
    block->grid = grid, block->sm = sm, block->index = position(gpu->blocks_started++, grid->blocks);
    /* A slot says nothing about the threads in it, and both halves of a mask are used. */
    for (unsigned first = 0, slot = 40 + sm; first < threads; first += LANES) {
        while (valid_warps(sm) >> slot & 1)
            slot = (slot + 45) % WARPS;
        start_warp(block, slot, first);
        if (gpu->blocks_started == 1 && !first && gpu->session.breaks_on_launch)
            gpu->warps[sm][slot].hit = CUDBG_BREAKPOINT_HANDLE_BREAK_ON_LAUNCH;
    }
}

static struct grid *current_grid(void)
{
    return gpu->finished < LOAD(gpu->submitted) ? gpu->grids + gpu->finished % QUEUED_GRIDS : NULL;
}

static void finish(struct grid *grid)
{
    struct function *function = grid->function;
    if (grid->is_announced && gpu->session.announces_launches)
        post(&gpu->session.asynchronous, (CUDBGEvent){CUDBG_EVENT_KERNEL_FINISHED, .cases.kernelFinished = {
            0, grid->host_thread, CONTEXT, (uint64_t)function->module, (uint64_t)function, function->address, grid->id}});
    gpu->blocks_started = 0;
    PUBLISH(gpu->finished, gpu->finished + 1);
}

void report_suspension(void)
{
    post(&gpu->session.from_device, (CUDBGEvent){CUDBG_EVENT_ALL_DEVICES_SUSPENDED,
        .cases.allDevicesSuspended = {has_any(broken_warps), has_any(faulted_warps) || gpu->fault_after_exit.exception}});
}

/* Without the capability, the client hears of a trap by a callback for which there is no event. */
static void halt(void)
{
    gpu->is_halted = true;
    gpu->is_suspended = has_capability(CUDBG_DEBUGGER_CAPABILITY_SUSPEND_EVENTS);
    gpu->is_suspended ? report_suspension() : notify();
}

void dispatch(void)
{
    struct grid *grid = current_grid();
    if (grid && has_any(faulted_warps)) {
        STORE(gpu->sticky_error, ILLEGAL_ADDRESS);
        EACH_BLOCK(block)
            block->warps = 0;
    }
    while (grid && (gpu->sticky_error || (gpu->blocks_started == volume(grid->blocks) && !has_any(valid_warps))))
        finish(grid), grid = current_grid();
    for (struct block *block = gpu->blocks; grid && block < gpu->blocks + BLOCKS; block++)
        if (!block->warps && gpu->blocks_started < volume(grid->blocks))
            start_block(block, grid);
    if (has_any(broken_warps))
        halt();
}

/* Blocks differ in pace, so that one trap finds some warps at a breakpoint and others elsewhere. */
static void run_round(void)
{
    EACH_BLOCK(block)
        EACH_BIT(slot, block->warps)
            for (int left = 6 + (block - gpu->blocks) % 2; left && advance(&gpu->warps[block->sm][slot]); left--) {}
}

void resume(void)
{
    EACH_BLOCK(block)
        EACH_BIT(slot, block->warps)
            gpu->warps[block->sm][slot].hit = 0;
    gpu->is_halted = false;
    PUBLISH(gpu->is_suspended, false);
}

void end_session(void)
{
    gpu->session.breakpoint_count = 0;
    gpu->session.is_initialized = gpu->session.breaks_on_launch = gpu->session.announces_launches = false;
    resume();
    PUBLISH(gpu->client, 0);
}

/* The manual does not say what the death of a client does. Here it is as good as a detach. */
static void check_client(void)
{
    static struct timespec last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pid_t client = LOAD(gpu->client);
    if (!client || (now.tv_sec - last.tv_sec) * 1000 + (now.tv_nsec - last.tv_nsec) / 1000000 < 10)
        return;
    last = now;
    if (!gpu_is_alive(client)) {
        gpu_note("event", "the client died");
        end_session();
    }
}

/* In optimised code, a warp may be gone by the time that its last store fails. */
static void outrun_fault(void)
{
    for (unsigned sm = 0; sm < SMS; sm++)
        EACH_BIT(slot, faulted_warps(sm)) {
            struct warp *warp = &gpu->warps[sm][slot];
            gpu->fault_after_exit = (typeof(gpu->fault_after_exit)){sm, warp->exception, warp->error_pc};
        }
    STORE(gpu->sticky_error, ILLEGAL_ADDRESS);
    EACH_BLOCK(block)
        block->warps = 0;
}

bool work(void)
{
    check_client();
    dump_if_triggered();
    if (!is_running())
        return false;
    dispatch();
    for (int round = 0; round < ROUNDS && !gpu->is_halted && has_any(valid_warps); round++) {
        run_round();
        bool has_faulted = has_any(faulted_warps);
        if (has_any(broken_warps) || (has_faulted && gpu->session.is_initialized && !gpu->session.is_cleared)) {
            if (has_faulted && settings()->faults_after_exit)
                outrun_fault();
            halt();
        } else if (has_faulted) {
            dump_if_asked();
            dispatch();
        }
    }
    return current_grid();
}
