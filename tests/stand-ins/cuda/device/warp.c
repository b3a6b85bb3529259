/* A warp's control flow. Each lane has its own PC, and those with the lowest run first. */
#include <string.h>

#include "device.h"

uint32_t active_lanes(struct warp *warp)
{
    uint64_t lowest = UINT64_MAX;
    uint32_t active = 0;
    EACH_BIT(index, (warp->valid & ~warp->waiting) ?: warp->valid) {
        uint64_t pc = warp->lanes[index].pc;
        if (pc < lowest)
            lowest = pc, active = 0;
        active |= (uint32_t)(pc == lowest) << index;
    }
    return active;
}

uint64_t active_pc(struct warp *warp)
{
    return warp->lanes[__builtin_ctz(active_lanes(warp))].pc;
}

struct breakpoint *breakpoint_at(uint64_t address)
{
    for (unsigned index = 0; index < gpu->session.breakpoint_count; index++)
        if (gpu->session.breakpoints[index].address == address)
            return gpu->session.breakpoints + index;
    return NULL;
}

static const struct instruction *instruction_at(uint64_t pc)
{
    struct function *function = pc % INSTRUCTION_BYTES ? NULL : function_at(pc);
    return function ? function->code + (pc - function->address) / INSTRUCTION_BYTES : NULL;
}

uint32_t waiting_at(struct warp *warp, enum operation operation)
{
    uint32_t lanes = 0;
    EACH_BIT(index, warp->waiting)
        lanes |= (uint32_t)(instruction_at(warp->lanes[index].pc)->operation == operation) << index;
    return lanes;
}

static void release(struct warp *warp, uint32_t lanes)
{
    warp->waiting &= ~lanes;
    EACH_BIT(index, lanes)
        warp->lanes[index].pc += INSTRUCTION_BYTES;
}

/* Lanes that have exited count as having arrived. */
static void open_barriers(struct warp *warp)
{
    uint32_t arrived[CUDBG_MAX_WARP_BARRIERS] = {0};
    EACH_BIT(index, waiting_at(warp, BSYNC))
        arrived[instruction_at(warp->lanes[index].pc)->operands[0].value] |= 1u << index;
    for (size_t barrier = 0; barrier < COUNT(arrived); barrier++)
        if (!(warp->barriers[barrier] & warp->valid & ~arrived[barrier]))
            release(warp, arrived[barrier]), warp->barriers[barrier] = 0;
    if (waiting_at(warp, WARPSYNC) == warp->valid)
        release(warp, warp->valid);

    struct warp *neighbours = gpu->warps[warp->block->sm];
    EACH_BIT(slot, warp->block->warps)
        if (waiting_at(neighbours + slot, BAR) != neighbours[slot].valid)
            return;
    EACH_BIT(slot, warp->block->warps)
        release(neighbours + slot, neighbours[slot].valid);
}

static CUDBGException_t steer(struct warp *warp, unsigned index, const struct instruction *instruction)
{
    struct lane *lane = warp->lanes + index;
    const struct operand *target = instruction->operands;
    switch (instruction->operation) {
    case CALL:
        if (lane->depth == COUNT(lane->returns))
            return CUDBG_EXCEPTION_WARP_HARDWARE_STACK_OVERFLOW;
        lane->returns[lane->depth++] = lane->pc;
        /* fall through */
    case BRA: lane->pc = target->value; break;
    case RET:
        memcpy(&lane->pc, lane->registers + target->index, sizeof lane->pc);
        lane->depth -= lane->depth > 0;
        break;
    case EXIT: warp->valid &= ~(1u << index); break;
    case TRAP: return CUDBG_EXCEPTION_WARP_ILLEGAL_INSTRUCTION;
    case BSSY: warp->barriers[target->value] |= 1u << index; break;
    default: warp->waiting |= 1u << index, lane->pc -= INSTRUCTION_BYTES;
    }
    return CUDBG_EXCEPTION_NONE;
}

/* The header says of a warp's error that the lane is not known, and that the PC may have moved on. */
static bool fault(struct warp *warp, CUDBGException_t exception, uint32_t lanes, uint64_t pc)
{
    warp->exception = exception, warp->faulted = lanes, warp->error_pc = pc;
    return false;
}

bool advance(struct warp *warp)
{
    if (!(warp->valid & ~warp->waiting) || warp->exception || warp->hit)
        return false;
    uint32_t active = active_lanes(warp);
    uint64_t pc = warp->lanes[__builtin_ctz(active)].pc;
    /* A breakpoint takes the place of the instruction, so nothing gets past one that is set. */
    struct breakpoint *breakpoint = breakpoint_at(pc);
    if (breakpoint && breakpoint->is_enabled) {
        warp->hit = breakpoint->handle;
        return false;
    }
    const struct instruction *instruction = instruction_at(pc);
    if (!instruction)
        return fault(warp, CUDBG_EXCEPTION_WARP_INVALID_PC, active, pc);

    CUDBGException_t exception = CUDBG_EXCEPTION_NONE;
    EACH_BIT(index, active) {
        struct lane *lane = warp->lanes + index;
        lane->pc += INSTRUCTION_BYTES;
        if (instruction->guard.index != PT && !value_of(warp, lane, &instruction->guard))
            continue;
        exception = (instruction->operation < BRA ? compute(warp, lane, instruction) : steer(warp, index, instruction)) ?: exception;
    }
    if (exception)
        return fault(warp, exception, active, pc);
    if (!warp->valid)
        warp->block->warps &= ~(1ull << warp->slot);
    if (instruction->operation == EXIT || instruction->operation >= BSYNC)
        open_barriers(warp);
    return true;
}
