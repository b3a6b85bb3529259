/* Starts the workgroups of the oldest packet, with the registers that the kernel's descriptor asks for. */
#pragma once
#include "wave.h"

static void set_first_scalars(context &wave, int slot, const packet &packet, const descriptor &kernel)
{
    uint64_t scratch = (uint64_t)GPU->memory.scratch;
    /* In the order of the bits of `properties`. */
    const struct { uint64_t value; int words; } user[] = {
        {scratch | 1ul << 63, 4}, {(uint64_t)&packet, 2}, {(uint64_t)GPU->memory.queue, 2},
        {packet.arguments, 2}, {wave.packet, 2}, {scratch, 2}, {packet.private_bytes, 1},
    };
    uint32_t *next = wave.scalars;
    for (int bit = 0; bit < 7; bit++)
        if (kernel.properties >> bit & 1)
            next[0] = user[bit].value, next[1] = user[bit].value >> 32, next += user[bit].words;
    next = wave.scalars + (kernel.resources2 >> 1 & 31);
    for (int axis = 0; axis < 3; axis++)
        if (kernel.resources2 >> (7 + axis) & 1)
            *next++ = wave.group[axis];
    if (kernel.resources2 & 1)
        *next = slot * sizeof *GPU->memory.scratch;
}

static unsigned items_in_group(const packet &packet)
{
    return packet.group[0] * packet.group[1] * packet.group[2];
}

static void start_wave(int slot, const packet &packet, const context &place)
{
    static uint64_t serial;
    const descriptor &kernel = *(descriptor *)packet.descriptor;
    bool is_cdna = GPU->save.machine == GFX90A;
    Wave wave(slot);
    context &state = wave.state = place;
    state.serial = ++serial;
    state.pc = packet.descriptor + kernel.entry;
    unsigned vectors = ((kernel.resources1 & 63) + 1) * 8;
    state.vector_count = is_cdna ? ((kernel.resources3 & 63) + 1) * 4 : vectors;
    state.accumulator_count = vectors - state.vector_count;
    state.scalar_count = is_cdna ? ((kernel.resources1 >> 6 & 15) / 2 + 1) * 16 : 106;
    state.is_halted_at_launch = GPU->debugging.halts_at_launch;
    state.is_identified = !is_cdna || GPU->debugging.debugger || GPU->runtime.identifies_waves;
    set_first_scalars(state, slot, packet, kernel);

    /* Nothing clears these, so that a variable has no likely value before it is set. */
    memset(wave.vectors, 0xa5, state.vector_count * sizeof *wave.vectors);
    memset(GPU->memory.scratch[slot], 0xa5, 512 * wave.lanes);
    uint64_t exec = 0;
    for (unsigned lane = 0, item = state.number * wave.lanes; lane < wave.lanes && item < items_in_group(packet); lane++, item++) {
        unsigned x = item % packet.group[0], y = item / packet.group[0] % packet.group[1], z = item / packet.group[0] / packet.group[1];
        if (is_cdna)
            wave.vectors[0][lane] = x | y << 10 | z << 20;
        else
            wave.vectors[0][lane] = x, wave.vectors[1][lane] = y, wave.vectors[2][lane] = z;
        exec |= 1ul << lane;
    }
    wave.set(wave.mask_register(EXEC), exec);
}

/* False if there is no room. */
static bool start_group(const packet &packet, context place)
{
    unsigned lanes = lanes_of(GPU->save.machine), waves = (items_in_group(packet) + lanes - 1) / lanes, free_slots = 0;
    uint64_t group_slots = 0;
    for (context &wave : GPU->save.contexts)
        wave.serial ? group_slots |= 1ul << wave.group_slot : free_slots++;
    if (free_slots < waves)
        return false;
    place.group_slot = __builtin_ctzll(~group_slots);
    for (int slot = 0; place.number < waves; slot++)
        if (!GPU->save.contexts[slot].serial)
            start_wave(slot, packet, place), place.number++;
    return true;
}

/* Whether anything changed. A packet is retired before the next one starts. */
static bool dispatch()
{
    static unsigned started;
    uint64_t index = GPU->save.read_index;
    if (index == LOAD(GPU->save.write_index))
        return false;
    const packet &packet = GPU->memory.packets[index % PACKETS];
    unsigned across = packet.items[0] / packet.group[0], down = packet.items[1] / packet.group[1];
    unsigned all = across * down * (packet.items[2] / packet.group[2]), before = started;
    while (started < all && start_group(packet, {.packet = index, .group = {started % across, started / across % down, started / across / down}}))
        started++;
    for (context &wave : GPU->save.contexts)
        if (wave.serial)
            return started > before;
    started = 0;
    STORE(GPU->save.read_index, index + 1);
    gpu_ring();
    return true;
}
