/* What the library knows of the attached process, and its two ways in: memory and the driver. */
#pragma once
#include <pthread.h>

#include <map>

#include "api.h"

#define EVENT(name) AMD_DBGAPI_EVENT_KIND_##name

struct Event {
    amd_dbgapi_event_kind_t kind;
    uint64_t wave;
    ID(client_thread) thread;
    bool is_reported;
};

struct Wave {
    uint64_t serial, dispatch, workgroup;
    int slot;
    amd_dbgapi_wave_state_t state = AMD_DBGAPI_WAVE_STATE_RUN;
    bool is_stop_requested;
    uint64_t last_event;
    /* `buffer` is 0 for an instruction that depends on where it is. */
    struct { uint64_t handle, from, buffer; code original; bool has_stepped; } displaced;
};

struct CodeObject { uint64_t handle, address; std::string uri; };

struct Process {
    ID(client_process) client;
    uint64_t handle = new_handle(), agent = new_handle(), queue = new_handle(), breakpoint;
    ID(architecture) architecture;
    /* 0 for a core. */
    pid_t pid;
    int memory = -1, notifier[2];
    pthread_t listener;
    bool is_listening, needs_progress = true, stops_new_waves, is_frozen, is_suspended, has_exited;
    uint32_t interrupts_seen;
    runtime_info runtime;
    /* As of the last suspension. Changes to it reach the device only when the queue resumes. */
    save_area save;
    /* By handle, which is by age. */
    std::map<uint64_t, Event> events;
    std::map<uint64_t, Wave> waves;
    /* The index of each one's packet. */
    std::map<uint64_t, uint64_t> dispatches;
    std::vector<CodeObject> code_objects;
    /* Waves, workgroups and dispatches that have ended since the client listed the waves. */
    Handles ended;
    uint64_t watchpoints[WATCHES];
};

static Process *process;

static void check(ID(process) id)
{
    REQUIRE(process && id.handle == process->handle, INVALID_PROCESS_ID);
}

static unsigned lane_count()
{
    return lanes_of(process->save.machine);
}

static void notify()
{
    [[maybe_unused]] ssize_t is_not_full = write(process->notifier[1], "", 1);
}

static uint64_t queue_event(Event event)
{
    uint64_t handle = new_handle();
    process->events[handle] = event;
    notify();
    return handle;
}

/* How many bytes it moved, which is not 0. */
static size_t transfer(uint64_t address, size_t bytes, void *to_read, const void *to_write)
{
    ssize_t done = !process->pid ? -1 : to_read ? pread(process->memory, to_read, bytes, address) : pwrite(process->memory, to_write, bytes, address);
    if (done > 0 || !bytes)
        return bytes ? done : 0;
    if (!done)
        FAIL(MEMORY_ACCESS);
    amd_dbgapi_size_t size = bytes;
    Status status = client.xfer_global_memory(process->client, address, &size, to_read, to_write);
    if (status == ERROR(MEMORY_ACCESS) || status == ERROR(PROCESS_EXITED))
        FAIL(MEMORY_ACCESS);
    if (status || size > bytes)
        throw Failure{AMD_DBGAPI_STATUS_FATAL, "xfer_global_memory failed otherwise than with MEMORY_ACCESS"};
    return size;
}

template <class Value> static Value fetch(uint64_t address)
{
    Value value;
    if (transfer(address, sizeof value, &value, nullptr) < sizeof value)
        FAIL(MEMORY_ACCESS);
    return value;
}

/* Its memory also reads as empty after an exec. */
static bool has_exited()
{
    char byte;
    return process->has_exited |= process->pid && !pread(process->memory, &byte, 1, (uint64_t)GPU);
}

/* Stands for the driver's debug ioctl, whose failure is fatal to the library. The tracer stays for
 * the real one until debugging ends, which it cannot know of here: so only the attach needs a tracer. */
struct Driver {
    debugging &settings = GPU->debugging;

    Driver()
    {
        if (!process->pid)
            throw Failure{AMD_DBGAPI_STATUS_FATAL, "a core cannot be controlled"};
        gpu_lock();
    }

    ~Driver()
    {
        gpu_unlock();
        gpu_ring();
    }
};
