/* Suspending, resuming and stepping. */
#include "engine.h"

/* A real device takes up a grid at once, whereas this one's process may not have had its turn. */
void suspend(void)
{
    if (is_running())
        dispatch();
    gpu->is_suspended = true;
}

static CUDBGResult suspendDevice(uint32_t dev)
{
    ENTER(DEVICE, dev);
    EXPECT(!gpu->is_suspended, SUSPENDED_DEVICE, "the device is suspended already");
    suspend();
    return CUDBG_SUCCESS;
}

static CUDBGResult resumeDevice(uint32_t dev)
{
    ENTER(DEVICE, dev);
    EXPECT(gpu->is_suspended, RUNNING_DEVICE, "the device is running already");
    resume();
    return CUDBG_SUCCESS;
}

static CUDBGResult suspendAllDevices(uint32_t is_non_blocking)
{
    ENTER(INITIALIZED);
    EXPECT(!gpu->is_suspended, SUSPENDED_DEVICE, "the device is suspended already");
    suspend();
    if (is_non_blocking)
        report_suspension();
    return CUDBG_SUCCESS;
}

static CUDBGResult resumeAllDevices(void)
{
    return resumeDevice(0);
}

/* Runs the other warps of the block for one instruction each. False if none can go on, or one traps. */
static bool advance_others(struct warp *warp, uint64_t *resumed)
{
    bool has_moved = false;
    EACH_BIT(slot, warp->block->warps & ~(1ull << warp->slot)) {
        struct warp *other = &gpu->warps[warp->block->sm][slot];
        if (!warp->waiting)
            break;
        *resumed |= 1ull << slot;
        other->hit = 0;
        has_moved |= advance(other);
        if (other->hit || other->exception)
            return false;
    }
    return has_moved;
}

/* Whoever must arrive at a barrier is run until the stepped lanes are past it. */
static bool step(struct warp *warp, bool passes_warp_barriers, uint64_t *resumed)
{
    uint32_t stepped = active_lanes(warp);
    if (!(stepped & warp->waiting) && !advance(warp))
        return false;
    while (stepped & warp->waiting)
        if (warp->waiting != warp->valid && !passes_warp_barriers)
            return true;
        else if (warp->waiting != warp->valid ? !advance(warp) : !advance_others(warp, resumed))
            return false;
    return warp->valid;
}

static CUDBGResult not_simulated(void)
{
    gpu_note("failure", "steps that do not block are not simulated");
    return CUDBG_ERROR_NOT_SUPPORTED;
}

/* The header does not promise that the hint makes a diverged lane run, so it does not. */
static CUDBGResult singleStepWarp(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t hint, uint32_t steps, uint32_t flags, uint64_t *warps)
{
    ENTER(WARP, dev, sm, wp);
    DEMAND(steps && (hint < LANES || hint == ~0u), INVALID_ARGS, "there are no steps, or the hint is no lane");
    if (flags & CUDBG_SINGLE_STEP_FLAGS_NON_BLOCKING)
        return not_simulated();
    uint64_t resumed = 1ull << wp;
    call.warp->hit = 0;
    while (steps-- && step(call.warp, !(flags & CUDBG_SINGLE_STEP_FLAGS_NO_STEP_OVER_WARP_BARRIERS), &resumed)) {}
    ANSWER(warps, resumed);
}

/* It ends early at a trap, and at a barrier that needs a warp which is not resumed. */
static CUDBGResult resumeWarpsUntilPC(uint32_t dev, uint32_t sm, uint64_t warps, uint64_t pc, uint32_t flags)
{
    ENTER(SM, dev, sm);
    DEMAND(warps && !(warps & ~valid_warps(sm)), INVALID_WARP_MASK, "the mask has no warps, or invalid ones");
    EXPECT(function_at(pc) && pc % INSTRUCTION_BYTES == 0, INVALID_ADDRESS, "no instruction is there");
    if (flags & CUDBG_SINGLE_STEP_FLAGS_NON_BLOCKING)
        return not_simulated();
    EACH_BIT(slot, warps)
        gpu->warps[sm][slot].hit = 0;
    for (bool has_moved = true; has_moved && !(warps & (broken_warps(sm) | faulted_warps(sm)));) {
        has_moved = false;
        EACH_BIT(slot, warps & valid_warps(sm))
            has_moved |= active_pc(&gpu->warps[sm][slot]) != pc && advance(&gpu->warps[sm][slot]);
    }
    return CUDBG_SUCCESS;
}

static CUDBGResult resumeWarpsUntilPC60(uint32_t dev, uint32_t sm, uint64_t warps, uint64_t pc)
{
    return resumeWarpsUntilPC(dev, sm, warps, pc, 0);
}

void add_control(struct CUDBGAPI_st *api)
{
    SLOT(suspendDevice), SLOT(resumeDevice), SLOT(suspendAllDevices), SLOT(resumeAllDevices);
    SLOT(singleStepWarp), SLOT(resumeWarpsUntilPC), SLOT(resumeWarpsUntilPC60);
}
