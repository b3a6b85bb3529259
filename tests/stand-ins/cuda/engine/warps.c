/* Where the warps and lanes of a suspended device are. */
#include "engine.h"

#define READER(name, scope, type, parameters, place, ...) \
    static CUDBGResult name(parameters, type *out) \
    { \
        ENTER(scope, place); \
        ANSWER(out, __VA_ARGS__); \
    }
#define LIST(...) __VA_ARGS__
#define OF_SM(name, type, ...) READER(name, SM, type, LIST(uint32_t dev, uint32_t sm), LIST(dev, sm), __VA_ARGS__)
#define OF_WARP(name, type, ...) \
    READER(name, WARP, type, LIST(uint32_t dev, uint32_t sm, uint32_t wp), LIST(dev, sm, wp), __VA_ARGS__)
#define OF_LANE(name, type, ...) \
    READER(name, LANE, type, LIST(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln), LIST(dev, sm, wp, ln), __VA_ARGS__)

static CUDBGWarpState state_of(struct warp *warp)
{
    CUDBGWarpState state = {
        warp->block->grid->id, warp->error_pc, warp->block->index, warp->valid, active_lanes(warp), warp->exception != 0,
    };
    EACH_BIT(index, warp->valid)
        state.lane[index] = (CUDBGLaneState){warp->lanes[index].pc, warp->lanes[index].thread, exception_of(warp, index)};
    return state;
}

#define GRID call.warp->block->grid
OF_SM(readValidWarps, uint64_t, valid_warps(sm))
OF_SM(readBrokenWarps, uint64_t, broken_warps(sm))
OF_WARP(readWarpState, CUDBGWarpState, state_of(call.warp))
OF_WARP(readWarpResources, CUDBGWarpResources, (CUDBGWarpResources){GRID->shared_bytes, GRID->function->registers})
OF_WARP(readValidLanes, uint32_t, call.warp->valid)
OF_WARP(readActiveLanes, uint32_t, active_lanes(call.warp))
OF_WARP(readBlockIdx, CuDim3, call.warp->block->index)
OF_WARP(readGridId, uint64_t, GRID->id)
OF_WARP(getGridDim, CuDim3, GRID->blocks)
OF_WARP(getBlockDim, CuDim3, GRID->threads)
OF_WARP(getTID, uint32_t, GRID->host_thread)
OF_LANE(readThreadIdx, CuDim3, call.lane->thread)
OF_LANE(readVirtualPC, uint64_t, call.lane->pc)
OF_LANE(readPC, uint64_t, offset_in_function(call.lane->pc))
OF_LANE(readLaneException, CUDBGException_t, exception_of(call.warp, ln))
OF_LANE(readCallDepth, uint32_t, call.lane->depth)

static CUDBGResult readErrorPC(uint32_t dev, uint32_t sm, uint32_t wp, uint64_t *pc, bool *is_valid)
{
    ENTER(WARP, dev, sm, wp);
    DEMAND(pc, INVALID_ARGS, "a pointer is null");
    *pc = call.warp->error_pc;
    ANSWER(is_valid, call.warp->exception);
}

static bool has_late_fault(unsigned sm)
{
    return gpu->fault_after_exit.exception && gpu->fault_after_exit.sm == sm
        && has_capability(CUDBG_DEBUGGER_CAPABILITY_REPORT_EXCEPTIONS_IN_EXITED_WARPS);
}

static CUDBGResult readDeviceExceptionState(uint32_t dev, uint64_t *mask, uint32_t words)
{
    ENTER(STOPPED, dev);
    DEMAND(mask && words, INVALID_ARGS, "there is no room for the mask");
    while (words)
        mask[--words] = 0;
    for (unsigned sm = 0; sm < SMS; sm++)
        *mask |= (uint64_t)(faulted_warps(sm) || has_late_fault(sm)) << sm;
    return CUDBG_SUCCESS;
}

static CUDBGResult readSmException(uint32_t dev, uint32_t sm, CUDBGException_t *exception, uint64_t *pc, bool *has_pc)
{
    ENTER(SM, dev, sm);
    DEMAND(exception && pc, INVALID_ARGS, "a pointer is null");
    *exception = has_late_fault(sm) ? gpu->fault_after_exit.exception : CUDBG_EXCEPTION_NONE;
    *pc = gpu->fault_after_exit.pc;
    ANSWER(has_pc, has_late_fault(sm));
}

static CUDBGResult readVirtualReturnAddress(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t level, uint64_t *address)
{
    ENTER(LANE, dev, sm, wp, ln);
    EXPECT(level < call.lane->depth, INVALID_CALL_LEVEL, "the lane is not that deep in calls");
    ANSWER(address, call.lane->returns[call.lane->depth - 1 - level]);
}

static CUDBGResult readAllVirtualReturnAddresses(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint64_t *addresses,
                                                 uint32_t room, uint32_t *depth, uint32_t *syscall_depth)
{
    ENTER(LANE, dev, sm, wp, ln);
    DEMAND((addresses || !room) && syscall_depth, INVALID_ARGS, "a pointer is null");
    for (unsigned level = 0; level < room && level < call.lane->depth; level++)
        addresses[level] = call.lane->returns[call.lane->depth - 1 - level];
    *syscall_depth = 0;
    ANSWER(depth, call.lane->depth);
}

/* It is assumed to tell of a barrier that the lane waits in, and not of one that it stands before. */
static CUDBGResult getHardwareBarrierInfo(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, CUDBGBarrierScope *scope,
                                          char *text, uint32_t room, uint32_t *bytes)
{
    ENTER(LANE, dev, sm, wp, ln);
    DEMAND(text && room, INVALID_ARGS, "there is no room for the text");
    *text = 0;
    if (bytes)
        *bytes = 1;
    if (!(call.warp->waiting >> ln & 1))
        ANSWER(scope, CUDBG_BARRIER_SCOPE_NONE);
    ANSWER(scope, waiting_at(call.warp, BAR) >> ln & 1 ? CUDBG_BARRIER_SCOPE_BLOCK : CUDBG_BARRIER_SCOPE_WARP);
}

void add_warps(struct CUDBGAPI_st *api)
{
    SLOT(readValidWarps), SLOT(readBrokenWarps), SLOT(readWarpState), SLOT(readWarpResources), SLOT(readValidLanes);
    SLOT(readActiveLanes), SLOT(readBlockIdx), SLOT(readGridId), SLOT(getGridDim), SLOT(getBlockDim), SLOT(getTID);
    SLOT(readThreadIdx), SLOT(readVirtualPC), SLOT(readPC), SLOT(readLaneException), SLOT(readCallDepth);
    SLOT(readErrorPC), SLOT(readDeviceExceptionState), SLOT(readVirtualReturnAddress), SLOT(readAllVirtualReturnAddresses);
    SLOT(getHardwareBarrierInfo), SLOT(readSmException);
}
