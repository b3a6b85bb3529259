/* Waves are seen and changed only while their queue is suspended. */
#pragma once
#include <algorithm>

#include "process.h"

#define STATE(name) AMD_DBGAPI_WAVE_STATE_##name

static context &context_of(const Wave &wave)
{
    return process->save.contexts[wave.slot];
}

static packet packet_at(uint64_t index)
{
    return fetch<packet>((uint64_t)&GPU->memory.packets[index % PACKETS]);
}

static void forget_ended_waves()
{
    for (auto each = process->waves.begin(); each != process->waves.end();) {
        auto &[handle, wave] = *each;
        if (context_of(wave).serial == wave.serial) {
            each++;
            continue;
        }
        if (wave.state == STATE(SINGLE_STEP))
            queue_event({EVENT(WAVE_COMMAND_TERMINATED), handle});
        process->ended.insert(process->ended.end(), {handle, wave.workgroup, wave.dispatch});
        each = process->waves.erase(each);
    }
    std::erase_if(process->dispatches, [](auto &each) { return each.second < process->save.read_index; });
}

static void add_wave(int slot)
{
    const context &saved = process->save.contexts[slot];
    Wave added = {.serial = saved.serial, .slot = slot};
    for (auto &[handle, other] : process->waves) {
        if (other.serial == saved.serial)
            return;
        if (context_of(other).group_slot == saved.group_slot)
            added.workgroup = other.workgroup;
    }
    for (auto [handle, index] : process->dispatches)
        if (index == saved.packet && saved.is_identified)
            added.dispatch = handle;
    if (!added.dispatch && saved.is_identified)
        process->dispatches[added.dispatch = new_handle()] = saved.packet;
    added.workgroup = added.workgroup ?: new_handle();
    process->waves[new_handle()] = added;
}

static void update_waves()
{
    forget_ended_waves();
    for (int slot = 0; slot < WAVES; slot++)
        if (process->save.contexts[slot].serial && !process->save.contexts[slot].is_halted_at_launch)
            add_wave(slot);
    for (auto &[handle, wave] : process->waves) {
        if (wave.state == STATE(STOP) || !context_of(wave).is_stopped)
            continue;
        wave.state = STATE(STOP);
        wave.displaced.has_stepped = context_of(wave).reasons & REASON(SINGLE_STEP);
        /* So one that an earlier debugger stopped comes without an event. */
        if (context_of(wave).reasons)
            wave.last_event = queue_event({EVENT(WAVE_STOP), handle});
    }
}

static void suspend_queue()
{
    if (process->is_suspended || !process->runtime.is_enabled)
        return;
    {
        Driver driver;
        driver.settings.is_suspended = process->is_suspended = true;
        process->save = GPU->save;
    }
    if (has_exited())
        memset(process->save.contexts, 0, sizeof process->save.contexts);
    update_waves();
}

static void write_back()
{
    gpu_lock();
    memcpy(GPU->save.contexts, process->save.contexts, sizeof process->save.contexts);
    gpu_unlock();
}

static void resume_queue_if_needed()
{
    if (!process->is_suspended || !process->needs_progress || !process->pid)
        return;
    write_back();
    Driver().settings.is_suspended = process->is_suspended = false;
}

static void with_queue_suspended(auto action)
{
    suspend_queue();
    try {
        action();
    } catch (Failure) {
        resume_queue_if_needed();
        throw;
    }
    resume_queue_if_needed();
}

static void refresh()
{
    with_queue_suspended([] {});
}

/* No client can know that something has ended since its last list of the waves. */
static Failure invalid(uint64_t handle, Status status)
{
    bool is_news = process && handle && std::count(process->ended.begin(), process->ended.end(), handle);
    return {status, is_news ? nullptr : "the handle is invalid, or is of something known to have ended"};
}

static Wave &find(ID(wave) id)
{
    if (!process || !process->waves.count(id.handle))
        throw invalid(id.handle, ERROR(INVALID_WAVE_ID));
    return process->waves[id.handle];
}

/* A wave is not stopped for the client until that has been given the event. */
static amd_dbgapi_wave_state_t visible_state(const Wave &wave)
{
    auto event = process->events.find(wave.last_event);
    if (wave.state != STATE(STOP) || event == process->events.end() || event->second.is_reported)
        return wave.state;
    return context_of(wave).reasons & REASON(SINGLE_STEP) ? STATE(SINGLE_STEP) : STATE(RUN);
}

static Wave &find_stopped(ID(wave) id)
{
    Wave &wave = find(id);
    REQUIRE(visible_state(wave) == AMD_DBGAPI_WAVE_STATE_STOP, WAVE_NOT_STOPPED);
    return wave;
}
