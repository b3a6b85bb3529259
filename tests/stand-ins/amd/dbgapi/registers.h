/* A wave's registers, under the handles and names of AMD's library. */
#pragma once
#include "queue.h"

struct Register {
    enum { ABSENT, SCALAR, VECTOR, ACCUMULATOR, PC, STATUS, SPECIAL, ZERO } kind;
    unsigned number;
    size_t bytes;
};

static Register identify(const std::string &name, size_t bytes)
{
    bool is_mask = bytes == lane_count() / 8, is_vector = bytes == 4 * lane_count();
    if (isdigit(name[1]) && name != "m0") {
        auto kind = name[0] == 's' ? Register::SCALAR : !is_vector ? Register::ABSENT : name[0] == 'v' ? Register::VECTOR : Register::ACCUMULATOR;
        return {kind, (unsigned)atoi(&name[1]), bytes};
    }
    if (name == "exec" || name == "vcc")
        return {is_mask ? Register::SPECIAL : Register::ABSENT, name == "exec" ? EXEC : VCC, bytes};
    if (name == "m0" || name == "flat_scratch")
        return {Register::SPECIAL, name == "m0" ? M0 : FLAT_SCRATCH, bytes};
    return {name == "pc" ? Register::PC : name == "status" ? Register::STATUS : Register::ZERO, 0, bytes};
}

static const std::map<uint64_t, Register> &registers()
{
    static std::map<uint32_t, std::map<uint64_t, Register>> by_machine;
    auto &found = by_machine[process->save.machine];
    if (!found.empty())
        return found;
    size_t count, bytes;
    ID(register) *list;
    check_real(REAL(architecture_register_list)(process->architecture, &count, &list));
    int last_scalar = -1;
    for (size_t index = 0; index < count; index++) {
        char *name;
        check_real(REAL(register_get_info)(list[index], AMD_DBGAPI_REGISTER_INFO_NAME, sizeof name, &name));
        check_real(REAL(register_get_info)(list[index], AMD_DBGAPI_REGISTER_INFO_SIZE, sizeof bytes, &bytes));
        Register &added = found[list[index].handle] = identify(name, bytes);
        client.deallocate_memory(name);
        /* The scalar names come again, for those that the hardware lends to vcc and the like. */
        if (added.kind == Register::SCALAR && (int)added.number <= last_scalar)
            added.kind = Register::ABSENT;
        else if (added.kind == Register::SCALAR)
            last_scalar = added.number;
    }
    client.deallocate_memory(list);
    return found;
}

static const Register &find(ID(register) id)
{
    REQUIRE(registers().count(id.handle), INVALID_REGISTER_ID);
    return registers().at(id.handle);
}

static bool exists(const Register &which, const context &saved)
{
    switch (which.kind) {
    case Register::SCALAR: return which.number < saved.scalar_count;
    case Register::VECTOR: return which.number < saved.vector_count;
    case Register::ACCUMULATOR: return which.number < saved.accumulator_count;
    default: return which.kind != Register::ABSENT;
    }
}

static void transfer_register(ID(wave) id, ID(register) handle, size_t offset, size_t bytes, void *to_read, const void *to_write)
{
    Wave &wave = find_stopped(id);
    context &saved = context_of(wave);
    const Register &which = find(handle);
    REQUIRE((to_read || to_write) && bytes, INVALID_ARGUMENT);
    REQUIRE(offset + bytes <= which.bytes, INVALID_ARGUMENT_COMPATIBILITY);
    if (!exists(which, saved))
        FAIL(REGISTER_NOT_AVAILABLE);
    with_queue_suspended([&] {
        if (which.kind == Register::VECTOR || which.kind == Register::ACCUMULATOR) {
            auto *lanes = GPU->vectors[wave.slot][which.number + (which.kind == Register::ACCUMULATOR) * FIRST_ACCUMULATOR];
            if (transfer((uint64_t)lanes + offset, bytes, to_read, to_write) < bytes)
                FAIL(MEMORY_ACCESS);
            return;
        }
        uint64_t other = which.kind == Register::STATUS && saved.scc;
        bool is_scalar = which.kind == Register::SCALAR || which.kind == Register::SPECIAL;
        char *place = (which.kind == Register::PC ? (char *)&saved.pc : is_scalar ? (char *)&saved.scalars[which.number] : (char *)&other) + offset;
        to_read ? memcpy(to_read, place, bytes) : memcpy(place, to_write, bytes);
        if (which.kind == Register::STATUS)
            saved.scc = other & 1;
    });
}

API(read_register, (ID(wave) id, ID(register) which, size_t offset, size_t bytes, void *value), (id, which, offset, bytes, value))
{
    transfer_register(id, which, offset, bytes, value, nullptr);
}

API(write_register, (ID(wave) id, ID(register) which, size_t offset, size_t bytes, const void *value), (id, which, offset, bytes, value))
{
    REQUIRE(!find(id).displaced.handle, DISPLACED_STEPPING_ACTIVE);
    REQUIRE(!process->is_frozen, PROCESS_FROZEN);
    transfer_register(id, which, offset, bytes, nullptr, value);
}

API(prefetch_register, (ID(wave) id, ID(register) which, size_t count), (id, which, count))
{
    const context &saved = context_of(find_stopped(id));
    if (!exists(find(which), saved))
        FAIL(REGISTER_NOT_AVAILABLE);
}

API(wave_register_exists, (ID(wave) id, ID(register) which, amd_dbgapi_register_exists_t *out), (id, which, out))
{
    const context &saved = context_of(find(id));
    REQUIRE(out, INVALID_ARGUMENT);
    *out = exists(find(which), saved) ? AMD_DBGAPI_REGISTER_PRESENT : AMD_DBGAPI_REGISTER_ABSENT;
}

API(wave_register_list, (ID(wave) id, size_t *count, ID(register) **list), (id, count, list))
{
    const context &saved = context_of(find(id));
    Handles handles;
    for (auto &[handle, which] : registers())
        if (exists(which, saved))
            handles.push_back(handle);
    give_list(handles, count, list);
}
