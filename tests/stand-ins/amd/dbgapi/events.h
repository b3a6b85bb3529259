/* Events, the runtime's start, and the breakpoint by which code objects are found. */
#pragma once
#include <link.h>

#include "queue.h"

/* Whether the list changed. */
static bool update_code_objects()
{
    r_debug list = fetch<r_debug>(process->runtime.r_debug);
    size_t before = process->code_objects.size();
    for (link_map entry = {.l_next = list.r_map}; entry.l_next && list.r_state == r_debug::RT_CONSISTENT;) {
        entry = fetch<link_map>((uint64_t)entry.l_next);
        if (std::ranges::count(process->code_objects, entry.l_addr, &CodeObject::address))
            continue;
        std::string uri;
        while (char next = fetch<char>((uint64_t)entry.l_name + uri.size()))
            uri += next;
        process->code_objects.push_back({new_handle(), entry.l_addr, uri});
    }
    return process->code_objects.size() != before;
}

static void meet_runtime(runtime_info runtime)
{
    process->runtime = runtime;
    r_debug list = fetch<r_debug>(runtime.r_debug);
    queue_event({EVENT(RUNTIME)});
    if (process->pid && client.insert_breakpoint(process->client, list.r_brk, {process->breakpoint = new_handle()})) {
        /* The real library goes on without ever listing a queue or a code object. */
        gpu_note("violation", "insert_breakpoint failed");
        process->breakpoint = 0;
        process->runtime = {};
        return;
    }
    update_code_objects();
}

/* Nothing is asked of the driver until the events already known are taken. */
static void ask_driver()
{
    uint32_t interrupts = (Driver(), LOAD(GPU->interrupts));
    if (interrupts == process->interrupts_seen || has_exited())
        return;
    process->interrupts_seen = interrupts;
    if (!process->runtime.is_enabled && LOAD(GPU->runtime.is_enabled))
        meet_runtime(GPU->runtime);
    refresh();
}

static auto first_unreported()
{
    return std::ranges::find_if(process->events, [](auto &each) { return !each.second.is_reported; });
}

API(process_next_pending_event, (ID(process) id, ID(event) *event, amd_dbgapi_event_kind_t *kind), (id, event, kind))
{
    REQUIRE(event && kind, INVALID_ARGUMENT);
    if (id.handle)
        check(id);
    if (process && process->pid && first_unreported() == process->events.end())
        ask_driver();
    *event = {};
    *kind = EVENT(NONE);
    if (!process || first_unreported() == process->events.end())
        return;
    auto &[handle, next] = *first_unreported();
    next.is_reported = true;
    *event = {handle};
    *kind = next.kind;
}

static Event &find(ID(event) id)
{
    REQUIRE(process && process->events.count(id.handle) && process->events[id.handle].is_reported, INVALID_EVENT_ID);
    return process->events[id.handle];
}

INFO(event)
{
    Event &event = find(id);
    bool is_of_breakpoint = event.kind == EVENT(BREAKPOINT_RESUME);
    switch (query) {
    case AMD_DBGAPI_EVENT_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_EVENT_INFO_KIND: return reply(event.kind);
    case AMD_DBGAPI_EVENT_INFO_WAVE: return REQUIRE(event.wave, INVALID_ARGUMENT), reply(event.wave);
    case AMD_DBGAPI_EVENT_INFO_BREAKPOINT: return REQUIRE(is_of_breakpoint, INVALID_ARGUMENT), reply(process->breakpoint);
    case AMD_DBGAPI_EVENT_INFO_CLIENT_THREAD: return REQUIRE(is_of_breakpoint, INVALID_ARGUMENT), reply(event.thread);
    case AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE:
        return REQUIRE(event.kind == EVENT(RUNTIME), INVALID_ARGUMENT), reply(AMD_DBGAPI_RUNTIME_STATE_LOADED_SUCCESS);
    }
    NO_SUCH_QUERY;
}

API(event_processed, (ID(event) id), (id))
{
    Event event = find(id);
    process->events.erase(id.handle);
    if (event.kind == EVENT(RUNTIME) && process->pid) {
        STORE(GPU->is_runtime_acknowledged, true);
        gpu_ring();
    } else if (event.kind == EVENT(CODE_OBJECT_LIST_UPDATED)) {
        refresh();
        queue_event({.kind = EVENT(BREAKPOINT_RESUME), .thread = event.thread});
    }
}

static void check(ID(breakpoint) id)
{
    REQUIRE(process && id.handle && id.handle == process->breakpoint, INVALID_BREAKPOINT_ID);
}

INFO(breakpoint)
{
    check(id);
    if (query == AMD_DBGAPI_BREAKPOINT_INFO_PROCESS)
        return reply(process->handle);
    NO_SUCH_QUERY;
}

API(report_breakpoint_hit, (ID(breakpoint) id, ID(client_thread) thread, amd_dbgapi_breakpoint_action_t *action), (id, thread, action))
{
    check(id);
    REQUIRE(action, INVALID_ARGUMENT);
    *action = update_code_objects() ? AMD_DBGAPI_BREAKPOINT_ACTION_HALT : AMD_DBGAPI_BREAKPOINT_ACTION_RESUME;
    if (*action == AMD_DBGAPI_BREAKPOINT_ACTION_HALT)
        queue_event({.kind = EVENT(CODE_OBJECT_LIST_UPDATED), .thread = thread});
}

LIST(code_object)
{
    Handles handles;
    for (auto &object : process->code_objects)
        handles.push_back(object.handle);
    return handles;
}

INFO(code_object)
{
    REQUIRE(process && std::ranges::count(process->code_objects, id.handle, &CodeObject::handle), INVALID_CODE_OBJECT_ID);
    CodeObject &object = *std::ranges::find(process->code_objects, id.handle, &CodeObject::handle);
    switch (query) {
    case AMD_DBGAPI_CODE_OBJECT_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_CODE_OBJECT_INFO_URI_NAME: return reply.text(object.uri);
    case AMD_DBGAPI_CODE_OBJECT_INFO_LOAD_ADDRESS: return reply(object.address);
    }
    NO_SUCH_QUERY;
}
