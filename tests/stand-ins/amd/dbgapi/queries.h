/* Describes the process, its agent and queue, and the dispatches and workgroups on it. */
#pragma once
#include "stepping.h"

static amd_dbgapi_core_state_data_t core_state()
{
    REQUIRE(process->is_frozen, PROCESS_NOT_FROZEN);
    core_note note = make_core_note();
    return {AMD_DBGAPI_ENDIAN_LITTLE, sizeof note, give(&note, sizeof note)};
}

INFO(process)
{
    check(id);
    switch (query) {
    case AMD_DBGAPI_PROCESS_INFO_NOTIFIER: return reply(process->notifier[0]);
    case AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_COUNT: return reply((size_t)WATCHES);
    case AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_SHARE: return reply(AMD_DBGAPI_WATCHPOINT_SHARE_KIND_SHARED);
    case AMD_DBGAPI_PROCESS_INFO_PRECISE_MEMORY_SUPPORTED: return reply((amd_dbgapi_memory_precision_t)can_be_precise());
    case AMD_DBGAPI_PROCESS_INFO_PRECISE_ALU_EXCEPTIONS_SUPPORTED: return reply(AMD_DBGAPI_ALU_EXCEPTIONS_PRECISION_NONE);
    case AMD_DBGAPI_PROCESS_INFO_OS_ID: return process->pid ? reply(process->pid) : FAIL(NOT_AVAILABLE);
    case AMD_DBGAPI_PROCESS_INFO_CORE_STATE: return process->pid ? reply(core_state()) : FAIL(NOT_AVAILABLE);
    }
    NO_SUCH_QUERY;
}

LIST(agent)
{
    return {process->agent};
}

INFO(agent)
{
    REQUIRE(process && id.handle == process->agent, INVALID_AGENT_ID);
    switch (query) {
    case AMD_DBGAPI_AGENT_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_AGENT_INFO_NAME: return reply.text("Simulated AMD GPU");
    case AMD_DBGAPI_AGENT_INFO_ARCHITECTURE: return reply(process->architecture);
    case AMD_DBGAPI_AGENT_INFO_STATE: return reply(AMD_DBGAPI_AGENT_STATE_SUPPORTED);
    case AMD_DBGAPI_AGENT_INFO_PCI_DOMAIN: return reply((uint16_t)0);
    case AMD_DBGAPI_AGENT_INFO_PCI_SLOT: return reply((uint16_t)0x300);
    case AMD_DBGAPI_AGENT_INFO_PCI_VENDOR_ID: return reply((uint32_t)0x1002);
    case AMD_DBGAPI_AGENT_INFO_PCI_DEVICE_ID: return reply((uint32_t)0);
    case AMD_DBGAPI_AGENT_INFO_EXECUTION_UNIT_COUNT: return reply((size_t)4);
    case AMD_DBGAPI_AGENT_INFO_MAX_WAVES_PER_EXECUTION_UNIT: return reply((size_t)WAVES / 4);
    case AMD_DBGAPI_AGENT_INFO_OS_ID: return reply((uint64_t)OS_AGENT);
    }
    NO_SUCH_QUERY;
}

LIST(queue)
{
    return process->runtime.is_enabled && !has_exited() ? Handles{process->queue} : Handles();
}

static void check(ID(queue) id)
{
    REQUIRE(process && id.handle == process->queue, INVALID_QUEUE_ID);
}

INFO(queue)
{
    check(id);
    uint32_t exceptions = process->pid ? LOAD(GPU->exceptions) : 0;
    switch (query) {
    case AMD_DBGAPI_QUEUE_INFO_AGENT: return reply(process->agent);
    case AMD_DBGAPI_QUEUE_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_QUEUE_INFO_ARCHITECTURE: return reply(process->architecture);
    case AMD_DBGAPI_QUEUE_INFO_TYPE: return reply(AMD_DBGAPI_OS_QUEUE_TYPE_HSA_AQL);
    case AMD_DBGAPI_QUEUE_INFO_STATE: return reply(exceptions ? AMD_DBGAPI_QUEUE_STATE_ERROR : AMD_DBGAPI_QUEUE_STATE_VALID);
    case AMD_DBGAPI_QUEUE_INFO_ERROR_REASON: return reply(exceptions);
    case AMD_DBGAPI_QUEUE_INFO_ADDRESS: return reply((uint64_t)GPU->memory.packets);
    case AMD_DBGAPI_QUEUE_INFO_SIZE: return reply(sizeof GPU->memory.packets);
    case AMD_DBGAPI_QUEUE_INFO_OS_ID: return reply((uint64_t)0);
    }
    NO_SUCH_QUERY;
}

API(queue_packet_list, (ID(queue) id, uint64_t *read, uint64_t *written, size_t *bytes, void **out), (id, read, written, bytes, out))
{
    check(id);
    REQUIRE(read && written && bytes, INVALID_ARGUMENT);
    with_queue_suspended([&] {
        *read = process->save.read_index;
        *written = process->has_exited ? *read : process->save.write_index;
        *bytes = (*written - *read) * sizeof(packet);
        std::vector<packet> packets;
        for (uint64_t index = *read; out && index < *written; index++)
            packets.push_back(packet_at(index));
        if (out)
            *out = give(packets.data(), *bytes);
    });
}

LIST(dispatch)
{
    refresh();
    Handles handles;
    for (auto [handle, index] : process->dispatches)
        handles.push_back(handle);
    return handles;
}

INFO(dispatch)
{
    if (!process || !process->dispatches.count(id.handle))
        throw invalid(id.handle, ERROR(INVALID_DISPATCH_ID));
    uint64_t index = process->dispatches[id.handle];
    packet packet = packet_at(index);
    switch (query) {
    case AMD_DBGAPI_DISPATCH_INFO_QUEUE: return reply(process->queue);
    case AMD_DBGAPI_DISPATCH_INFO_AGENT: return reply(process->agent);
    case AMD_DBGAPI_DISPATCH_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_DISPATCH_INFO_ARCHITECTURE: return reply(process->architecture);
    case AMD_DBGAPI_DISPATCH_INFO_OS_QUEUE_PACKET_ID: return reply(index);
    case AMD_DBGAPI_DISPATCH_INFO_BARRIER: return reply(packet.header >> 8 & 1);
    case AMD_DBGAPI_DISPATCH_INFO_ACQUIRE_FENCE: return reply(packet.header >> 9 & 3);
    case AMD_DBGAPI_DISPATCH_INFO_RELEASE_FENCE: return reply(packet.header >> 11 & 3);
    case AMD_DBGAPI_DISPATCH_INFO_GRID_DIMENSIONS: return reply((uint32_t)packet.dimensions);
    case AMD_DBGAPI_DISPATCH_INFO_WORKGROUP_SIZES: return reply(packet.group);
    case AMD_DBGAPI_DISPATCH_INFO_GRID_SIZES: return reply(packet.items);
    case AMD_DBGAPI_DISPATCH_INFO_PRIVATE_SEGMENT_SIZE: return reply((uint64_t)packet.private_bytes);
    case AMD_DBGAPI_DISPATCH_INFO_GROUP_SEGMENT_SIZE: return reply((uint64_t)packet.local_bytes);
    case AMD_DBGAPI_DISPATCH_INFO_KERNEL_ARGUMENT_SEGMENT_ADDRESS: return reply(packet.arguments);
    case AMD_DBGAPI_DISPATCH_INFO_KERNEL_DESCRIPTOR_ADDRESS: return reply(packet.descriptor);
    case AMD_DBGAPI_DISPATCH_INFO_KERNEL_CODE_ENTRY_ADDRESS: return reply(packet.descriptor + fetch<descriptor>(packet.descriptor).entry);
    case AMD_DBGAPI_DISPATCH_INFO_KERNEL_COMPLETION_ADDRESS: return reply(packet.signal);
    }
    NO_SUCH_QUERY;
}

LIST(workgroup)
{
    refresh();
    Handles handles;
    for (auto &[handle, wave] : process->waves)
        if (!std::ranges::count(handles, wave.workgroup))
            handles.push_back(wave.workgroup);
    return handles;
}

static const Wave &member_of(ID(workgroup) id)
{
    if (process)
        for (auto &[handle, wave] : process->waves)
            if (wave.workgroup == id.handle)
                return wave;
    throw invalid(id.handle, ERROR(INVALID_WORKGROUP_ID));
}

INFO(workgroup)
{
    const Wave &wave = member_of(id);
    switch (query) {
    case AMD_DBGAPI_WORKGROUP_INFO_DISPATCH: return wave.dispatch ? reply(wave.dispatch) : FAIL(NOT_AVAILABLE);
    case AMD_DBGAPI_WORKGROUP_INFO_QUEUE: return reply(process->queue);
    case AMD_DBGAPI_WORKGROUP_INFO_AGENT: return reply(process->agent);
    case AMD_DBGAPI_WORKGROUP_INFO_PROCESS: return reply(process->handle);
    case AMD_DBGAPI_WORKGROUP_INFO_ARCHITECTURE: return reply(process->architecture);
    case AMD_DBGAPI_WORKGROUP_INFO_WORKGROUP_COORD: return wave.dispatch ? reply(context_of(wave).group) : FAIL(NOT_AVAILABLE);
    }
    NO_SUCH_QUERY;
}
