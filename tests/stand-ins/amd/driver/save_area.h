/* The waves as a gfx90a and its trap handler save them, which is what AMD's own library reads and writes. */
#pragma once
#include <hsa/amd_hsa_queue.h>

#include "../state.h"

enum { SCC = 1, EXEC_IS_ZERO = 1 << 9, VCC_IS_ZERO = 1 << 10, HALT = 1 << 13, TRAP_WAS_ENTERED = 1 << 18 };
enum { MODE_STEPS = 1 << 11 };
enum { TRAP_ID_SHIFT = 25, STOPPED = 1 << 30, HIGH_PC_SHIFT = 7 };
enum { LOCAL_GRANULE = 512, GAP = 64, NAMED_SCALARS = 108 };

/* It follows a wave's vector and scalar registers. */
struct special_registers {
    uint32_t m0;
    uint64_t pc, exec;
    uint32_t status, trap_status, xnack_mask[2], mode, unused[6], ttmp[16];
} __attribute__((packed));

struct saved_queue {
    uint32_t stack_offset, stack_bytes, waves_end, waves_bytes, debugger_offset, debugger_bytes;
    amd_queue_t queue;
    char for_debugger[32 * 256];
    /* What the simulator has no place for, and where each wave was saved. */
    struct slot { uint64_t serial; struct special_registers special; char *vectors, *local; } slots[WAVES];
    uint32_t stack[2 + 2 * WAVES];
    char waves[];
};
#define SAVED ((struct saved_queue *)GPU->memory.saved_as_hardware)

static inline uint32_t local_bytes_of(const struct context *wave)
{
    return (GPU->memory.packets[wave->packet % PACKETS].local_bytes + LOCAL_GRANULE - 1) & -LOCAL_GRANULE;
}

static inline void move_bytes(bool is_saving, char **saved, void *live, size_t bytes)
{
    is_saving ? memcpy(*saved, live, bytes) : memcpy(live, *saved, bytes);
    *saved += bytes;
}

static inline void move_wave(bool is_saving, int index)
{
    struct context *wave = GPU->save.contexts + index;
    struct slot *slot = SAVED->slots + index;
    char *next = slot->vectors;
    move_bytes(is_saving, &next, GPU->vectors[index][0], wave->vector_count * sizeof **GPU->vectors);
    move_bytes(is_saving, &next, GPU->vectors[index][FIRST_ACCUMULATOR], wave->accumulator_count * sizeof **GPU->vectors);
    /* The last six scalar registers have other names. */
    char *end = next + 4 * wave->scalar_count;
    move_bytes(is_saving, &next, wave->scalars, 4 * ((wave->scalar_count < NAMED_SCALARS ? wave->scalar_count : NAMED_SCALARS) - 6));
    move_bytes(is_saving, &next, wave->scalars + FLAT_SCRATCH, 8);
    next += sizeof slot->special.xnack_mask;
    move_bytes(is_saving, &next, wave->scalars + VCC, 8);
    move_bytes(is_saving, &end, &slot->special, sizeof slot->special);
    if ((next = slot->local))
        move_bytes(is_saving, &next, GPU->local[wave->group_slot], local_bytes_of(wave));
}

/* It notes the cause, and keeps the pc in its own registers. */
static inline void run_trap_handler(const struct context *wave, struct special_registers *special)
{
    enum { WATCH_0 = 1 << 7, BAD_ADDRESS = 1 << 8, ILLEGAL = 1 << 11, WATCH_1_SHIFT = 12, NOT_MAPPED = 1 << 28, OTHER_TRAP = 7 };
    unsigned why = wave->reasons, id = why & REASON(BREAKPOINT) ? BREAKPOINT_TRAP : why & REASON(ASSERT_TRAP) ? ASSERT_TRAP
        : why & REASON(DEBUG_TRAP) ? DEBUG_TRAP : why & REASON(TRAP) ? OTHER_TRAP : 0;
    special->trap_status |= (wave->watches_hit & 1 ? WATCH_0 : 0) | wave->watches_hit >> 1 << WATCH_1_SHIFT
        | (why & REASON(ADDRESS_ERROR) ? BAD_ADDRESS : 0) | (why & REASON(ILLEGAL_INSTRUCTION) ? ILLEGAL : 0)
        | (why & REASON(MEMORY_VIOLATION) ? BAD_ADDRESS | NOT_MAPPED : 0);
    special->status |= HALT | TRAP_WAS_ENTERED;
    special->ttmp[6] = (special->ttmp[6] & ~(31u << TRAP_ID_SHIFT)) | STOPPED | id << TRAP_ID_SHIFT;
    special->ttmp[7] = wave->pc;
    special->ttmp[11] = (special->ttmp[11] & ~(0xffffu << HIGH_PC_SHIFT)) | wave->pc >> 32 << HIGH_PC_SHIFT;
}

static inline void fill_special_registers(const struct context *wave, struct slot *slot)
{
    struct special_registers *special = &slot->special;
    if (slot->serial != wave->serial) {
        *slot = (struct slot){wave->serial, {.status = wave->is_halted_at_launch ? HALT : 0}};
        const uint32_t identity[] = {wave->packet % PACKETS, 0, wave->group[0], wave->group[1], wave->group[2], wave->number};
        for (int index = 0; index < 6; index++)
            special->ttmp[6 + index] = wave->is_identified ? identity[index] : 0x15a5;
    }
    if (wave->is_stopped && !(special->status & HALT))
        run_trap_handler(wave, special);
    special->m0 = wave->scalars[M0];
    special->pc = wave->pc;
    special->exec = wave->scalars[EXEC] | (uint64_t)wave->scalars[EXEC + 1] << 32;
    special->status &= ~(SCC | EXEC_IS_ZERO | VCC_IS_ZERO);
    special->status |= wave->scc | (special->exec ? 0 : EXEC_IS_ZERO) | (wave->scalars[VCC] | wave->scalars[VCC + 1] ? 0 : VCC_IS_ZERO);
}

/* The control stack has two words for each wave, group by group. The first wave is saved highest. */
static inline void save_waves(void)
{
    enum { HAS_SCRATCH = 1 << 15, LAST_OF_GROUP = 1 << 16, FIRST_OF_GROUP = 1 << 17, IS_STATE = 1u << 31 };
    uint32_t stack[2 + 2 * WAVES] = {0}, words = 2, ends[WAVES], bytes = 0;
    for (unsigned group = 0; group < WAVES; group++) {
        uint32_t first_word = words;
        for (int index = 0; index < WAVES; index++) {
            const struct context *wave = GPU->save.contexts + index;
            if (!wave->serial || wave->group_slot != group)
                continue;
            uint32_t vectors = wave->vector_count + wave->accumulator_count, is_first = words == first_word;
            stack[words++] = IS_STATE | (vectors / 8 - 1) | wave->scalar_count / 16 << 6
                | local_bytes_of(wave) / LOCAL_GRANULE << 9 | (wave->vector_count / 4 - 1) << 24;
            stack[words++] = index | HAS_SCRATCH | (is_first ? FIRST_OF_GROUP : 0);
            ends[index] = bytes + GAP;
            bytes += GAP + is_first * local_bytes_of(wave) + sizeof(struct special_registers) + 4 * wave->scalar_count
                + vectors * sizeof **GPU->vectors;
        }
        stack[words - 1] |= words > first_word ? LAST_OF_GROUP : 0;
    }
    for (uint32_t word = 3, start = bytes; word < words; word += 2) {
        int index = stack[word] % WAVES;
        const struct context *wave = GPU->save.contexts + index;
        struct slot *slot = SAVED->slots + index;
        fill_special_registers(wave, slot);
        start = word + 2 < words ? bytes - ends[stack[word + 2] % WAVES] + GAP : 0;
        slot->vectors = SAVED->waves + start;
        slot->local = stack[word] & FIRST_OF_GROUP ? SAVED->waves + bytes - ends[index] - local_bytes_of(wave) : NULL;
        move_wave(true, index);
    }
    SAVED->stack_bytes = 4 * words;
    SAVED->stack_offset = offsetof(struct saved_queue, waves) - 4 * words;
    memcpy((char *)SAVED + SAVED->stack_offset, stack, 4 * words);
    SAVED->waves_bytes = bytes;
    SAVED->waves_end = offsetof(struct saved_queue, waves) + bytes;
    SAVED->debugger_offset = offsetof(struct saved_queue, for_debugger);
    SAVED->debugger_bytes = sizeof SAVED->for_debugger;
    SAVED->queue = (amd_queue_t){
        .write_dispatch_id = LOAD(GPU->save.write_index),
        .read_dispatch_id = GPU->save.read_index,
        .compute_tmpring_size = WAVES | sizeof *GPU->memory.scratch / 1024 << 12,
        .scratch_backing_memory_location = (uint64_t)GPU->memory.scratch,
        .scratch_backing_memory_byte_size = sizeof GPU->memory.scratch,
    };
}

static inline void restore_waves(void)
{
    for (int index = 0; index < WAVES; index++) {
        struct context *wave = GPU->save.contexts + index;
        const struct special_registers *special = &SAVED->slots[index].special;
        if (!wave->serial)
            continue;
        move_wave(false, index);
        wave->scalars[M0] = special->m0;
        wave->scalars[EXEC] = special->exec;
        wave->scalars[EXEC + 1] = special->exec >> 32;
        wave->pc = special->pc;
        wave->scc = special->status & SCC;
        wave->has_stepped &= !wave->is_stopped;
        wave->is_stopped = special->status & HALT;
        wave->is_stepping = special->mode & MODE_STEPS;
        wave->is_halted_at_launch = false;
        wave->watches_hit *= !wave->reasons;
        wave->reasons = 0;
    }
}
