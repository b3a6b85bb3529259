/* Loads and stores: apertures, private memory, watchpoints and faults. */
#pragma once
#include "wave.h"

static bool is_device_memory(uint64_t address, unsigned bytes)
{
    return address - (uint64_t)&GPU->memory <= sizeof GPU->memory - bytes;
}

/* Null after a fault. */
static char *global_bytes(context &wave, uint64_t address, unsigned bytes, bool is_store)
{
    if (!is_device_memory(address, bytes)) {
        wave.late_reasons |= address >> APERTURE_SHIFT ? REASON(ADDRESS_ERROR) : REASON(MEMORY_VIOLATION);
        return nullptr;
    }
    for (int index = 0; index < WATCHES; index++) {
        const watch &watch = GPU->debugging.watches[index];
        if (address - watch.address < watch.bytes && (is_store ? watch.on_store : watch.on_load))
            wave.late_reasons |= REASON(WATCHPOINT), wave.watches_hit |= 1 << index;
    }
    return (char *)address;
}

static char *flat_bytes(Wave &wave, unsigned lane, uint64_t address, unsigned bytes, bool is_store)
{
    uint32_t offset = address;
    if (address >> APERTURE_SHIFT == PRIVATE_APERTURE)
        address = wave.get({Operand::SCALAR, FLAT_SCRATCH, 2}) + swizzled(offset, lane, wave.lanes);
    else if (address >> APERTURE_SHIFT == LOCAL_APERTURE && offset < sizeof *GPU->local - bytes)
        return GPU->local[wave.state.group_slot] + offset;
    return global_bytes(wave.state, address, bytes, is_store);
}

enum Way { BUFFER, FLAT, GLOBAL };

/* Moves each word of the data operand, or the low `bytes` of its only one. */
template <Way way, bool is_store, unsigned bytes = 4> static void transfer(Wave &wave, const Instruction &instruction)
{
    const Operand *operands = instruction.operands;
    bool is_address_first = is_store && way != BUFFER;
    const Operand &data = operands[is_address_first], &place = operands[!is_address_first];
    uint64_t base = wave.get(operands[2]);
    if (way == BUFFER)
        base = (base & ((1ul << APERTURE_SHIFT) - 1)) + (uint32_t)wave.get(operands[3]);
    EACH_ACTIVE_LANE(wave) {
        uint64_t address = wave.get(place, lane) + instruction.offset;
        for (unsigned index = 0; index < data.words; index++, address += 4) {
            char *memory = way == FLAT ? flat_bytes(wave, lane, address, bytes, is_store)
                : global_bytes(wave.state, base + (way == BUFFER ? swizzled(address, lane, wave.lanes) : address), bytes, is_store);
            uint32_t &value = wave.word(data, index, lane);
            if (!is_store)
                value = 0;
            if (memory)
                is_store ? memcpy(memory, &value, bytes) : memcpy(&value, memory, bytes);
        }
    }
}

static void load_scalars(Wave &wave, const Instruction &instruction)
{
    const Operand *operands = instruction.operands;
    uint64_t address = wave.get(operands[1]) + wave.get(operands[2]);
    if (char *memory = global_bytes(wave.state, address, 4 * operands[0].words, false))
        memcpy(&wave.word(operands[0], 0, 0), memory, 4 * operands[0].words);
}
