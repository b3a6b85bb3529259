/* Lists, describes, stops and resumes waves. */
#pragma once
#include "queue.h"

static void halt(uint64_t handle, Wave &wave)
{
    if (wave.state == STATE(STOP))
        return;
    /* The header allows either event for a step that is cancelled. */
    wave.last_event = queue_event({wave.state == STATE(SINGLE_STEP) ? EVENT(WAVE_COMMAND_TERMINATED) : EVENT(WAVE_STOP), handle});
    wave.state = STATE(STOP);
    wave.is_stop_requested = true;
    context &saved = context_of(wave);
    saved.is_stopped = true;
    saved.is_stepping = saved.has_substitute = false;
}

static void release(context &saved, bool is_stepping)
{
    saved.is_stopped = saved.has_stepped = false;
    saved.is_stepping = is_stepping;
    saved.reasons = 0;
    if (!saved.late_reasons)
        saved.watches_hit = 0;
}

LIST(wave)
{
    refresh();
    process->ended.clear();
    Handles handles;
    for (auto &[handle, wave] : process->waves)
        handles.push_back(handle);
    return handles;
}

API(wave_stop, (ID(wave) id), (id))
{
    REQUIRE(visible_state(find(id)) != AMD_DBGAPI_WAVE_STATE_STOP, WAVE_STOPPED);
    REQUIRE(!find(id).is_stop_requested, WAVE_OUTSTANDING_STOP);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    with_queue_suspended([&] { halt(id.handle, find(id)); });
}

API(wave_resume, (ID(wave) id, amd_dbgapi_resume_mode_t mode, amd_dbgapi_exceptions_t exceptions), (id, mode, exceptions))
{
    enum { WAVE_EXCEPTIONS = 2 * AMD_DBGAPI_EXCEPTION_WAVE_ADDRESS_ERROR - 1 };
    bool is_step = mode == AMD_DBGAPI_RESUME_MODE_SINGLE_STEP;
    Wave &wave = find_stopped(id);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    REQUIRE((is_step || mode == AMD_DBGAPI_RESUME_MODE_NORMAL) && !(exceptions & ~(unsigned)WAVE_EXCEPTIONS), INVALID_ARGUMENT);
    REQUIRE(!process->events.count(wave.last_event), WAVE_NOT_RESUMABLE);
    REQUIRE(!wave.displaced.handle || (is_step && !wave.displaced.has_stepped), RESUME_DISPLACED_STEPPING);
    REQUIRE(process->pid, NOT_SUPPORTED);
    with_queue_suspended([&] {
        context &saved = context_of(find(id));
        wave.state = is_step ? STATE(SINGLE_STEP) : STATE(RUN);
        wave.is_stop_requested = false;
        release(saved, is_step);
        saved.has_substitute = wave.displaced.handle && !wave.displaced.buffer;
        saved.substitute = wave.displaced.original;
        if (exceptions) {
            Driver driver;
            STORE(GPU->exceptions, exceptions);
            gpu_note("event", "exceptions %#x reached the runtime", exceptions);
        }
    });
}

static amd_dbgapi_watchpoint_list_t watchpoints_hit(const context &saved)
{
    Handles handles;
    for (int index = 0; index < WATCHES && saved.reasons & REASON(WATCHPOINT); index++) {
        if (!(saved.watches_hit >> index & 1))
            continue;
        if (!process->watchpoints[index])
            throw Failure{AMD_DBGAPI_STATUS_FATAL, "the watchpoint that the wave hit has been removed"};
        handles.push_back(process->watchpoints[index]);
    }
    amd_dbgapi_watchpoint_list_t list;
    give_list(handles, &list.count, &list.watchpoint_ids);
    return list;
}

INFO(wave)
{
    /* This is how a client tells a cancelled step from an ended wave. */
    if (query == AMD_DBGAPI_WAVE_INFO_STATE && process && !process->waves.count(id.handle))
        FAIL(INVALID_WAVE_ID);
    Wave &wave = find(id);
    auto stopped = [&]() -> context & { return context_of(find_stopped(id)); };
    auto identified = [&]() -> context & { return wave.dispatch ? context_of(wave) : FAIL(NOT_AVAILABLE); };
    switch (query) {
    case AMD_DBGAPI_WAVE_INFO_STATE: return reply(visible_state(wave));
    case AMD_DBGAPI_WAVE_INFO_STOP_REASON: return reply(stopped().reasons);
    case AMD_DBGAPI_WAVE_INFO_WATCHPOINTS: return reply(watchpoints_hit(stopped()));
    case AMD_DBGAPI_WAVE_INFO_WORKGROUP: return reply(wave.workgroup);
    case AMD_DBGAPI_WAVE_INFO_DISPATCH: return identified(), reply(wave.dispatch);
    case AMD_DBGAPI_WAVE_INFO_QUEUE: return reply(process->queue);
    case AMD_DBGAPI_WAVE_INFO_AGENT: return reply(process->agent);
    case AMD_DBGAPI_WAVE_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_WAVE_INFO_ARCHITECTURE: return reply(process->architecture);
    case AMD_DBGAPI_WAVE_INFO_PC: return reply(stopped().pc);
    case AMD_DBGAPI_WAVE_INFO_EXEC_MASK: return reply(stopped().scalars[EXEC] | (uint64_t)stopped().scalars[EXEC + 1] << 32);
    case AMD_DBGAPI_WAVE_INFO_WORKGROUP_COORD: return reply(identified().group);
    case AMD_DBGAPI_WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP: return reply(identified().number);
    case AMD_DBGAPI_WAVE_INFO_LANE_COUNT: return reply((size_t)lane_count());
    }
    NO_SUCH_QUERY;
}
