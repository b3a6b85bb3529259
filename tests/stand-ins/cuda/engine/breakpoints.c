/* Breakpoints by address, and from version 13.2 by handle. */
#include "engine.h"

#define ON_LAUNCH CUDBG_BREAKPOINT_HANDLE_BREAK_ON_LAUNCH

static CUDBGResult getAdjustedCodeAddress(uint32_t dev, uint64_t address, uint64_t *adjusted, CUDBGAdjAddrAction action)
{
    ENTER(DEVICE, dev);
    DEMAND(action <= CUDBG_ADJ_NEXT_ADDRESS, INVALID_ARGS, "there is no such action");
    EXPECT(function_at(address), INVALID_ADDRESS, "no code is there");
    ANSWER(adjusted, (address / INSTRUCTION_BYTES + action - CUDBG_ADJ_CURRENT_ADDRESS) * INSTRUCTION_BYTES);
}

static CUDBGResult isDeviceCodeAddress(uintptr_t address, bool *is_code)
{
    ENTER(INITIALIZED);
    ANSWER(is_code, function_at(address));
}

static CUDBGResult add(uint64_t address, CUDBGBreakpointHandle handle)
{
    struct session *session = &gpu->session;
    EXPECT(function_at(address), INVALID_ADDRESS, "no code is there");
    DEMAND(address % INSTRUCTION_BYTES == 0, INVALID_ADDRESS, "the address of a breakpoint was not adjusted");
    EXPECT(session->breakpoint_count < COUNT(session->breakpoints), OS_RESOURCES, "there are too many breakpoints");
    session->breakpoints[session->breakpoint_count] = (struct breakpoint){address, handle, true};
    session->breakpoint_count++;
    return CUDBG_SUCCESS;
}

static CUDBGResult drop(struct breakpoint *breakpoint)
{
    if (breakpoint)
        *breakpoint = gpu->session.breakpoints[--gpu->session.breakpoint_count];
    return CUDBG_SUCCESS;
}

/* They are not counted: one unset removes a breakpoint however often it was set. */
static CUDBGResult setBreakpoint(uint32_t dev, uint64_t address)
{
    ENTER(DEVICE, dev);
    return breakpoint_at(address) ? CUDBG_SUCCESS : add(address, CUDBG_BREAKPOINT_HANDLE_LEGACY);
}

static CUDBGResult unsetBreakpoint(uint32_t dev, uint64_t address)
{
    ENTER(DEVICE, dev);
    return drop(breakpoint_at(address));
}

static CUDBGResult insertBreakpoint(uint32_t dev, uint64_t address, CUDBGBreakpointHandle *handle)
{
    ENTER(DEVICE, dev);
    DEMAND(handle, INVALID_ARGS, "a pointer is null");
    EXPECT(!breakpoint_at(address), BREAKPOINT_STATE_CONFLICT, "a breakpoint is there already");
    return add(address, *handle = ++gpu->session.last_handle);
}

static struct breakpoint *breakpoint_of(CUDBGBreakpointHandle handle)
{
    for (unsigned index = 0; index < gpu->session.breakpoint_count; index++)
        if (gpu->session.breakpoints[index].handle == handle)
            return gpu->session.breakpoints + index;
    return NULL;
}

static CUDBGResult removeBreakpoint(CUDBGBreakpointHandle handle)
{
    ENTER(INITIALIZED);
    DEMAND(breakpoint_of(handle), INVALID_ARGS, "there is no such breakpoint");
    return drop(breakpoint_of(handle));
}

static bool *switch_of(CUDBGBreakpointHandle handle)
{
    if (handle == ON_LAUNCH && (!client.is_connected || has_capability(CUDBG_DEBUGGER_CAPABILITY_BREAK_ON_LAUNCH)))
        return &gpu->session.breaks_on_launch;
    return breakpoint_of(handle) ? &breakpoint_of(handle)->is_enabled : NULL;
}

static CUDBGResult switch_breakpoint(CUDBGBreakpointHandle handle, bool is_enabled)
{
    ENTER(INITIALIZED);
    DEMAND(switch_of(handle), INVALID_ARGS, "there is no such breakpoint, or its capability was not asked for");
    EXPECT(*switch_of(handle) != is_enabled, BREAKPOINT_STATE_CONFLICT, "the breakpoint is in that state already");
    ANSWER(switch_of(handle), is_enabled);
}

static CUDBGResult enableBreakpoint(CUDBGBreakpointHandle handle) { return switch_breakpoint(handle, true); }
static CUDBGResult disableBreakpoint(CUDBGBreakpointHandle handle) { return switch_breakpoint(handle, false); }

static CUDBGResult isBreakpointEnabled(CUDBGBreakpointHandle handle, uint32_t *is_enabled)
{
    ENTER(INITIALIZED);
    DEMAND(switch_of(handle), INVALID_ARGS, "there is no such breakpoint, or its capability was not asked for");
    ANSWER(is_enabled, *switch_of(handle));
}

static CUDBGResult getWarpHitBreakpoint(uint32_t dev, uint32_t sm, uint32_t wp, CUDBGBreakpointHandle *handle)
{
    ENTER(WARP, dev, sm, wp);
    DEMAND(call.warp->hit, INVALID_ARGS, "the warp is not at a breakpoint");
    ANSWER(handle, call.warp->hit);
}

void add_breakpoints(struct CUDBGAPI_st *api)
{
    SLOT(getAdjustedCodeAddress), SLOT(isDeviceCodeAddress), SLOT(setBreakpoint), SLOT(unsetBreakpoint);
    SLOT(insertBreakpoint), SLOT(removeBreakpoint), SLOT(enableBreakpoint), SLOT(disableBreakpoint);
    SLOT(isBreakpointEnabled), SLOT(getWarpHitBreakpoint);
}
