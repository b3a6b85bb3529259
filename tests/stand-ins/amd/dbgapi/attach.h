/* Attaches to a process or a core, detaches, and sets what holds for the whole process. */
#pragma once
#include <signal.h>

#include "events.h"
#include "stepping.h"
#include "waves.h"

/* Does the driver's part of the notifier. */
static void *listen_to_device(void *)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (uint32_t told = 0; LOAD(process->is_listening); notify()) {
        GPU_WAIT_UNTIL(LOAD(GPU->interrupts) != told || !LOAD(process->is_listening));
        told = LOAD(GPU->interrupts);
    }
    return nullptr;
}

static void attach_to_program()
{
    if (!gpu_open(process->pid))
        FAIL(RESTRICTION);
    process->memory = open(("/proc/" + std::to_string(process->pid) + "/mem").c_str(), O_RDWR | O_CLOEXEC);
    if (process->memory < 0)
        throw Failure{AMD_DBGAPI_STATUS_ERROR, "the client may not open the memory of the process"};
    if (!is_traced(process->pid))
        throw Failure{AMD_DBGAPI_STATUS_FATAL, "the process is not ptrace-attached"};
    {
        Driver driver;
        /* A relay disables debugging before it enables that again. */
        driver.settings.relayed_for = 0;
        forget_dead_debugger();
        driver.settings.relayed_for = process->pid;
        if (driver.settings.debugger)
            FAIL(RESTRICTION);
        driver.settings.debugger = getpid();
        process->interrupts_seen = GPU->interrupts;
        process->save.machine = GPU->save.machine;
    }
    process->is_listening = true;
    pthread_create(&process->listener, nullptr, listen_to_device, nullptr);
    if (LOAD(GPU->runtime.is_enabled))
        meet_runtime(GPU->runtime);
    refresh();
    gpu_note("event", "attached");
}

/* All that it knows comes through the client's callbacks. */
static void attach_to_core()
{
    amd_dbgapi_core_state_data_t state = {};
    core_note note = {};
    REQUIRE(!client.client_process_get_info(process->client, AMD_DBGAPI_CLIENT_PROCESS_INFO_CORE_STATE, sizeof state, &state), RESTRICTION);
    if (state.size == sizeof note && state.endianness == AMD_DBGAPI_ENDIAN_LITTLE)
        memcpy(&note, state.data, sizeof note);
    client.deallocate_memory((void *)state.data);
    if (note.version != 1)
        FAIL(RESTRICTION);
    meet_runtime(note.runtime);
    process->save = fetch<save_area>(note.queue.save_area);
    process->is_suspended = true;
    update_waves();
    for (auto &[handle, wave] : process->waves)
        halt(handle, wave);
}

/* The driver lets anyone do this, tracer or not. */
static void disable_debugging()
{
    if (process->is_listening) {
        STORE(process->is_listening, false);
        gpu_lock();
        GPU->debugging = {};
        gpu_unlock();
        gpu_ring();
        pthread_join(process->listener, nullptr);
    }
    if (process->breakpoint)
        client.remove_breakpoint(process->client, {process->breakpoint});
    gpu_close();
    for (int file : {process->memory, process->notifier[0], process->notifier[1]})
        close(file);
    delete process;
    process = nullptr;
}

API(process_attach, (ID(client_process) owner, ID(process) *out), (owner, out))
{
    REQUIRE(owner && out, INVALID_ARGUMENT);
    REQUIRE(!process, ALREADY_ATTACHED);
    pid_t pid = 0;
    Status status = client.client_process_get_info(owner, AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID, sizeof pid, &pid);
    if (status && status != ERROR(NOT_AVAILABLE))
        throw Failure{AMD_DBGAPI_STATUS_ERROR, "the client gave no pid, and did not answer NOT_AVAILABLE"};
    process = new Process{.client = owner, .pid = status ? 0 : pid};
    try {
        REQUIRE(!pipe2(process->notifier, O_CLOEXEC | O_NONBLOCK), RESTRICTION);
        status ? attach_to_core() : attach_to_program();
        if (REAL(get_architecture)(process->save.machine, &process->architecture))
            FAIL(RESTRICTION);
    } catch (Failure failure) {
        disable_debugging();
        throw failure.status == ERROR(MEMORY_ACCESS) ? Failure{AMD_DBGAPI_STATUS_FATAL} : failure;
    }
    *out = {process->handle};
}

static void let_new_waves_run()
{
    Driver().settings.halts_at_launch = process->stops_new_waves = false;
    suspend_queue();
    for (context &saved : process->save.contexts)
        saved.is_halted_at_launch = false;
    update_waves();
}

/* A wave that stopped for an exception stays halted: only a resume can pass that on. */
static void release_waves()
{
    enum { HARMLESS = REASON(BREAKPOINT) | REASON(WATCHPOINT) | REASON(SINGLE_STEP) | REASON(DEBUG_TRAP) | REASON(TRAP) };
    let_new_waves_run();
    for (auto &[handle, wave] : process->waves) {
        context &saved = context_of(wave);
        end_displacement(wave);
        saved.has_substitute = false;
        saved.late_reasons &= ~(unsigned)HARMLESS;
        if (!(saved.reasons & ~(unsigned)HARMLESS))
            release(saved, false);
    }
    if (process->is_suspended)
        write_back();
    gpu_note("event", "detached");
}

static void detach()
{
    try {
        if (process->pid)
            release_waves();
    } catch (Failure) {
        disable_debugging();
        throw;
    }
    disable_debugging();
}

API(process_detach, (ID(process) id), (id))
{
    check(id);
    detach();
}

API(process_set_progress, (ID(process) id, amd_dbgapi_progress_t progress), (id, progress))
{
    REQUIRE((unsigned)progress <= AMD_DBGAPI_PROGRESS_NO_FORWARD, INVALID_ARGUMENT);
    if (id.handle)
        check(id);
    if (!process)
        return;
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    process->needs_progress = progress == AMD_DBGAPI_PROGRESS_NORMAL;
    resume_queue_if_needed();
}

API(process_set_wave_creation, (ID(process) id, amd_dbgapi_wave_creation_t creation), (id, creation))
{
    check(id);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    REQUIRE((unsigned)creation <= AMD_DBGAPI_WAVE_CREATION_STOP, INVALID_ARGUMENT);
    if (!process->pid || process->stops_new_waves == (creation == AMD_DBGAPI_WAVE_CREATION_STOP))
        return;
    if (creation == AMD_DBGAPI_WAVE_CREATION_STOP)
        Driver().settings.halts_at_launch = process->stops_new_waves = true;
    else
        let_new_waves_run(), resume_queue_if_needed();
}

API(process_freeze, (ID(process) id), (id))
{
    check(id);
    REQUIRE(!process->needs_progress && process->stops_new_waves, INCOMPATIBLE_PROCESS_STATE);
    REQUIRE(!process->is_frozen, PROCESS_ALREADY_FROZEN);
    suspend_queue();
    if (process->is_suspended)
        write_back();
    process->is_frozen = true;
}

API(process_unfreeze, (ID(process) id), (id))
{
    check(id);
    REQUIRE(process->is_frozen, PROCESS_NOT_FROZEN);
    process->is_frozen = false;
}
