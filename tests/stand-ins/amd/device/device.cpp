/* The simulated GPU's process: runs the waves in turn, and stops them as the trap handler does. */
#include <functional>

#include "dispatch.h"
#include "operations.h"

/* Instructions. It is odd, so that waves do not stand at the same place. */
enum { TURN = 211 };

static void interrupt_debugger()
{
    __atomic_add_fetch(&GPU->interrupts, 1, __ATOMIC_SEQ_CST);
    gpu_ring();
}

static void raise_in_runtime(uint32_t exceptions)
{
    STORE(GPU->exceptions, exceptions);
    gpu_ring();
}

static void stop(context &wave)
{
    wave.reasons |= wave.late_reasons;
    wave.late_reasons = 0;
    wave.is_stopped = true;
    wave.is_stepping = false;
    if (GPU->debugging.debugger)
        interrupt_debugger();
    else if (wave.reasons & REASON(ADDRESS_ERROR))
        raise_in_runtime(AMD_DBGAPI_EXCEPTION_WAVE_ADDRESS_ERROR);
    else if (wave.reasons & REASON(MEMORY_VIOLATION))
        raise_in_runtime(AMD_DBGAPI_EXCEPTION_WAVE_MEMORY_VIOLATION);
    else if (wave.reasons & REASON(ILLEGAL_INSTRUCTION))
        raise_in_runtime(AMD_DBGAPI_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION);
    else if (wave.reasons & (REASON(BREAKPOINT) | REASON(ASSERT_TRAP) | REASON(TRAP)))
        raise_in_runtime(AMD_DBGAPI_EXCEPTION_WAVE_TRAP);
}

static void trap(context &wave, unsigned id)
{
    if (id != ASSERT_TRAP)
        wave.pc += 4;
    if (id == DEBUG_TRAP)
        wave.reasons |= GPU->debugging.debugger ? REASON(DEBUG_TRAP) : 0;
    else
        wave.reasons |= id == BREAKPOINT_TRAP ? REASON(BREAKPOINT) : id == ASSERT_TRAP ? REASON(ASSERT_TRAP) : REASON(TRAP);
}

static const Listing &listing()
{
    static Listing listing;
    return listing;
}

/* "core_at=LINE X,Y,Z" fails an assertion in the first wave of that block to reach the line. */
static bool is_core_wanted(const context &wave)
{
    static uint32_t line, block[3];
    static const bool is_set = sscanf(setting("core_at=") ?: "", "%u %u,%u,%u", &line, block, block + 1, block + 2) == 4;
    return is_set && wave.pc == GPU->load_address + listing().line_starts.at(line) && !memcmp(block, wave.group, sizeof block);
}

static void execute(Wave &wave)
{
    context &state = wave.state;
    if (!is_device_memory(state.pc, sizeof(code)))
        return void(state.reasons |= REASON(MEMORY_VIOLATION));
    code fetched = state.has_substitute ? state.substitute : *(code *)state.pc;
    state.has_substitute = false;
    if (is_core_wanted(state))
        return trap(state, ASSERT_TRAP);
    if ((fetched.words[0] & 0xffff0000) == S_TRAP)
        return trap(state, fetched.words[0] & 0xff);
    const Instruction *instruction = listing().decode(&fetched);
    if (!instruction || !instruction->operation) {
        gpu_note("failure", "cannot run %08x at %#lx: %s", fetched.words[0], state.pc - GPU->load_address,
            instruction ? instruction->text.c_str() : "it is not in the code object");
        return void(state.reasons |= REASON(ILLEGAL_INSTRUCTION));
    }
    state.pc += instruction->bytes;
    instruction->operation(wave, *instruction);
    if (GPU->debugging.is_precise)
        wait_for_memory(wave, *instruction);
}

/* A barrier waits for stopped waves too. */
static bool pass_barrier(unsigned group_slot)
{
    for (context &wave : GPU->save.contexts)
        if (wave.serial && wave.group_slot == group_slot && !wave.is_at_barrier)
            return false;
    for (context &wave : GPU->save.contexts)
        wave.is_at_barrier &= wave.group_slot != group_slot;
    return true;
}

/* Whether the wave did anything. */
static bool take_turn(int slot)
{
    Wave wave(slot);
    context &state = wave.state;
    int done = 0;
    for (; done < TURN && state.serial && !state.is_stopped && !state.is_halted_at_launch && !GPU->exceptions; done++) {
        if (state.is_at_barrier && !pass_barrier(state.group_slot))
            break;
        uint64_t pc = state.pc;
        if (!state.has_stepped)
            execute(wave);
        if (!state.serial) {
            if (state.is_stepping)
                interrupt_debugger();
            return true;
        }
        state.has_stepped = state.is_stepping;
        if (state.is_stepping && !state.is_at_barrier && (!state.reasons || state.pc != pc))
            state.reasons |= REASON(SINGLE_STEP);
        if (state.reasons)
            stop(state);
    }
    return done;
}

bool run_device()
{
    forget_dead_debugger();
    if (GPU->debugging.is_suspended || GPU->exceptions)
        return false;
    bool is_busy = false;
    for (int slot = 0; slot < WAVES; slot++)
        is_busy |= take_turn(slot);
    return dispatch() || is_busy;
}
