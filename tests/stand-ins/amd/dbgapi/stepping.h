/* Displaced steps, watchpoints, and the precision of what memory reports. */
#pragma once
#include "queue.h"

/* Its size, and whether it has the same effect at another address. */
static std::pair<size_t, bool> examine(const code &instruction)
{
    amd_dbgapi_size_t bytes = sizeof instruction;
    char *text;
    check_real(REAL(disassemble_instruction)(process->architecture, 0, &bytes, &instruction, &text, nullptr, nullptr));
    bool is_movable = !strstr(text, "branch") && !strstr(text, "pc_b64") && !strstr(text, "s_endpgm");
    client.deallocate_memory(text);
    return {bytes, is_movable};
}

API(displaced_stepping_start, (ID(wave) id, const void *replaced, ID(displaced_stepping) *out), (id, replaced, out))
{
    Wave &wave = find_stopped(id);
    REQUIRE(replaced && out, INVALID_ARGUMENT);
    REQUIRE(!wave.displaced.handle, DISPLACED_STEPPING_ACTIVE);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    with_queue_suspended([&] {
        uint64_t &pc = context_of(find(id)).pc, handle = new_handle();
        code original = fetch<code>(pc);
        memcpy(&original, replaced, sizeof *original.words);
        auto [bytes, is_movable] = examine(original);
        for (auto &[other_handle, other] : process->waves)
            if (other.displaced.handle && other.displaced.from == pc)
                handle = other.displaced.handle;
        wave.displaced = {handle, pc, is_movable ? (uint64_t)GPU->memory.displaced[wave.slot] : 0, original};
        if (is_movable) {
            /* A wave that is left here runs into an assertion. */
            uint32_t buffer[4] = {original.words[0], original.words[1], original.words[2]};
            buffer[bytes / 4] = S_TRAP | ASSERT_TRAP;
            transfer(pc = wave.displaced.buffer, sizeof buffer, nullptr, buffer);
        }
        *out = {handle};
    });
}

static void end_displacement(Wave &wave)
{
    if (wave.displaced.buffer)
        context_of(wave).pc += wave.displaced.from - wave.displaced.buffer;
    wave.displaced = {};
}

static bool is_in_use(ID(displaced_stepping) step)
{
    auto is_user = [&](auto &each) { return each.second.displaced.handle == step.handle; };
    return process && step.handle && std::any_of(process->waves.begin(), process->waves.end(), is_user);
}

API(displaced_stepping_complete, (ID(wave) id, ID(displaced_stepping) step), (id, step))
{
    REQUIRE(find_stopped(id).displaced.handle == step.handle || is_in_use(step), INVALID_DISPLACED_STEPPING_ID);
    REQUIRE(step.handle && find(id).displaced.handle == step.handle, INVALID_ARGUMENT_COMPATIBILITY);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    with_queue_suspended([&] { end_displacement(find(id)); });
}

INFO(displaced_stepping)
{
    REQUIRE(is_in_use(id), INVALID_DISPLACED_STEPPING_ID);
    if (query == AMD_DBGAPI_DISPLACED_STEPPING_INFO_PROCESS)
        return reply(process->handle);
    NO_SUCH_QUERY;
}

static int slot_of(ID(watchpoint) id)
{
    REQUIRE(process && id.handle, INVALID_WATCHPOINT_ID);
    int slot = std::find(process->watchpoints, process->watchpoints + WATCHES, id.handle) - process->watchpoints;
    REQUIRE(slot < WATCHES, INVALID_WATCHPOINT_ID);
    return slot;
}

API(set_watchpoint, (ID(process) id, uint64_t address, uint64_t bytes, amd_dbgapi_watchpoint_kind_t kind, ID(watchpoint) *out),
    (id, address, bytes, kind, out))
{
    check(id);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    REQUIRE(bytes && out && kind >= AMD_DBGAPI_WATCHPOINT_KIND_LOAD && kind <= AMD_DBGAPI_WATCHPOINT_KIND_ALL, INVALID_ARGUMENT);
    int slot = std::find(process->watchpoints, process->watchpoints + WATCHES, 0) - process->watchpoints;
    if (slot == WATCHES)
        FAIL(NO_WATCHPOINT_AVAILABLE);
    /* The hardware compares under a mask. */
    uint64_t covered = process->save.machine == GFX90A ? 64 : 128;
    while (covered < 1 << 30 && (address ^ (address + bytes - 1)) >= covered)
        covered *= 2;
    bool is_all = kind == AMD_DBGAPI_WATCHPOINT_KIND_ALL;
    Driver().settings.watches[slot] = {address & -covered, covered, is_all || kind == AMD_DBGAPI_WATCHPOINT_KIND_LOAD,
        is_all || kind == AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW};
    *out = {process->watchpoints[slot] = new_handle()};
}

API(remove_watchpoint, (ID(watchpoint) id), (id))
{
    int slot = slot_of(id);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    Driver().settings.watches[slot] = {};
    process->watchpoints[slot] = 0;
}

INFO(watchpoint)
{
    const watch &watch = GPU->debugging.watches[slot_of(id)];
    switch (query) {
    case AMD_DBGAPI_WATCHPOINT_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_WATCHPOINT_INFO_ADDRESS: return reply(watch.address);
    case AMD_DBGAPI_WATCHPOINT_INFO_SIZE: return reply(watch.bytes);
    }
    NO_SUCH_QUERY;
}

static bool can_be_precise()
{
    return process->save.machine == GFX90A;
}

API(set_memory_precision, (ID(process) id, amd_dbgapi_memory_precision_t precision), (id, precision))
{
    check(id);
    REQUIRE((unsigned)precision <= AMD_DBGAPI_MEMORY_PRECISION_PRECISE, INVALID_ARGUMENT);
    if (precision && !can_be_precise())
        FAIL(NOT_SUPPORTED);
    Driver().settings.is_precise = precision;
}
