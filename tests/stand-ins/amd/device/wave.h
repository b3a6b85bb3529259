/* A wave's registers, as the operands of instructions. */
#pragma once
#include "listing.h"

#define EACH_ACTIVE_LANE(wave) \
    for (uint64_t rest = (wave).exec(), lane; rest && (lane = __builtin_ctzll(rest), true); rest &= rest - 1)

struct Wave {
    context &state;
    uint32_t (*vectors)[MOST_LANES];
    unsigned lanes = lanes_of(GPU->save.machine);

    explicit Wave(int slot) : state(GPU->save.contexts[slot]), vectors(GPU->vectors[slot]) {}

    Operand mask_register(int number) const { return {Operand::SCALAR, number, lanes / 32}; }
    uint64_t exec() { return get(mask_register(EXEC)); }

    uint32_t &word(const Operand &operand, unsigned index, unsigned lane)
    {
        return operand.kind == Operand::VECTOR ? vectors[operand.value + index][lane] : state.scalars[operand.value + index];
    }

    uint64_t get(const Operand &operand, unsigned lane = 0)
    {
        if (!operand.words)
            return operand.value;
        return word(operand, 0, lane) | (operand.words > 1 ? (uint64_t)word(operand, 1, lane) << 32 : 0);
    }

    void set(const Operand &operand, uint64_t value, unsigned lane = 0)
    {
        for (unsigned index = 0; index < operand.words; index++)
            word(operand, index, lane) = value >> 32 * index;
    }
};
