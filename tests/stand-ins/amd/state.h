/* The simulated AMD GPU, as its three users see it: runtime/ in the program, device/ in a process of
 * its own, and dbgapi/ in the debugger. All of it is mapped in the program, as device memory is.
 */
#pragma once
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../gpu/gpu.h"

enum { GFX90A = 0x3f, GFX1030 = 0x36 };
enum { WAVES = 32, PACKETS = 64, WATCHES = 4, MOST_LANES = 64, OS_AGENT = 4660 };
enum { LOCAL_APERTURE = 1, PRIVATE_APERTURE = 2, APERTURE_SHIFT = 48 };
/* Scalar registers by their encoding, and accumulation registers after the vector ones. */
enum { VCC = 106, M0 = 124, EXEC = 126, FLAT_SCRATCH = 128, SCALARS = 130, FIRST_ACCUMULATOR = 256 };
enum { BREAKPOINT_TRAP = 1, ASSERT_TRAP = 2, DEBUG_TRAP = 3 };
#define S_TRAP 0xbf920000u
#define REASON(name) AMD_DBGAPI_WAVE_STOP_REASON_##name
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

/* HSA's kernel dispatch packet. */
struct packet {
    uint16_t header, dimensions, group[3], reserved;
    uint32_t items[3], private_bytes, local_bytes;
    uint64_t descriptor, arguments, reserved_too, signal;
};

/* A kernel descriptor, from LLVM's "User Guide for AMDGPU Backend". */
struct descriptor {
    uint32_t local_bytes, private_bytes, argument_bytes, reserved;
    int64_t entry;
    uint32_t reserved_too[5], resources3, resources1, resources2;
    uint16_t properties, reserved_last[3];
};

struct code { uint32_t words[3]; };

/* What a suspension saves of a wave, but for its vector registers. */
struct context {
    /* Never used twice. A free slot has 0. */
    uint64_t serial;
    uint64_t pc, packet;
    uint32_t scalars[SCALARS];
    uint32_t group_slot, group[3], number, scalar_count, vector_count, accumulator_count;
    /* Reasons that memory has raised wait in `late_reasons` until the wave waits for memory. */
    uint32_t reasons, late_reasons, watches_hit;
    /* A step runs this in place of the instruction at `pc`. */
    struct code substitute;
    bool has_substitute;
    bool scc, is_at_barrier, is_stopped, is_stepping, has_stepped, is_halted_at_launch;
    /* Whether the hardware noted its dispatch and coordinates for a debugger. */
    bool is_identified;
};

/* The waves of the one queue. */
struct save_area {
    uint32_t machine;
    uint64_t read_index, write_index;
    struct context contexts[WAVES];
};

struct watch { uint64_t address, bytes; bool on_load, on_store; };

/* What the kernel's driver keeps for a debugger, and drops when that ends. */
struct debugging {
    pid_t debugger;
    /* The process whose tracer makes the driver's calls for the debugger. */
    pid_t relayed_for;
    bool is_suspended, halts_at_launch, is_precise;
    struct watch watches[WATCHES];
};

struct runtime_info { uint64_t r_debug; uint32_t is_enabled, identifies_waves; };

struct gpu {
    struct debugging debugging;
    struct runtime_info runtime;
    /* Counts the debugger's interrupts. */
    uint32_t interrupts;
    /* The runtime's start waits for this while there is a debugger. */
    bool is_runtime_acknowledged;
    /* As amd_dbgapi_exceptions_t. With any, the queue is in error and the runtime ends the program. */
    uint32_t exceptions;
    uint64_t load_address;
    struct save_area save;
    uint32_t vectors[WAVES][2 * FIRST_ACCUMULATOR][MOST_LANES];
    char local[WAVES][1 << 16];
    struct {
        struct packet packets[PACKETS];
        char arguments[PACKETS][256], queue[256];
        uint32_t displaced[WAVES][8];
        char heap[16 << 20] __attribute__((aligned(4096))), scratch[WAVES][2 << 20];
        /* See driver/save_area.h. */
        char saved_as_hardware[8 << 20];
    } memory;
};
#define GPU ((struct gpu *)GPU_STATE)

/* The body of the note AMDGPU/33, with one agent and one queue. */
struct core_note {
    uint64_t version;
    uint32_t driver_major, driver_minor;
    uint64_t runtime_bytes;
    uint32_t agent_count, agent_bytes, queue_count, queue_bytes;
    struct runtime_info runtime;
    struct { uint64_t exceptions, apertures[6]; uint32_t id, rest[15]; } agent;
    struct { uint64_t exceptions, ring, write_index, read_index, save_area; uint32_t id, agent, ring_bytes, type, save_bytes, reserved; } queue;
};

static inline struct core_note make_core_note(void)
{
    enum { AQL_QUEUE = 2 };
    struct core_note note = {1, 1, 14, sizeof note.runtime, 1, sizeof note.agent, 1, sizeof note.queue, GPU->runtime,
        {0, {0}, OS_AGENT},
        {0, (uint64_t)GPU->memory.packets, (uint64_t)&GPU->save.write_index, (uint64_t)&GPU->save.read_index,
            (uint64_t)&GPU->save, 0, OS_AGENT, sizeof GPU->memory.packets, AQL_QUEUE, sizeof GPU->save}};
    return note;
}

static inline unsigned lanes_of(uint32_t machine)
{
    return machine == GFX1030 ? 32 : 64;
}

/* Private memory is interleaved by words. */
static inline uint64_t swizzled(uint64_t address, unsigned lane, unsigned lanes)
{
    return (address / 4 * lanes + lane) * 4 + address % 4;
}

static inline bool is_traced(pid_t process)
{
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/status", process);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = read(file, text, sizeof text - 1);
    close(file);
    text[bytes < 0 ? 0 : bytes] = 0;
    return !strstr(text, "\nTracerPid:\t0\n");
}

/* Takes the lock for granted. A wave that is halted stays so: that is in memory, not in the driver. */
static inline void forget_dead_debugger(void)
{
    if (!GPU->debugging.debugger || gpu_is_alive(GPU->debugging.debugger))
        return;
    if (GPU->debugging.relayed_for && is_traced(GPU->debugging.relayed_for))
        return;
    memset(&GPU->debugging, 0, sizeof GPU->debugging);
    gpu_note("event", "the client died");
    gpu_ring();
}

/* What follows `name` on a line of the file `settings` beside the library, or NULL. */
static inline const char *setting(const char *name)
{
    static char line[4096];
    gpu_path(line, "settings");
    FILE *file = fopen(line, "re");
    bool is_found = false;
    while (file && !is_found && fgets(line, sizeof line, file))
        is_found = !strncmp(line, name, strlen(name));
    if (file)
        fclose(file);
    return is_found ? line + strlen(name) : NULL;
}

#ifdef __cplusplus
extern "C"
#endif
__attribute__((visibility("hidden"))) bool run_device(void);
