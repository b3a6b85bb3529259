/* A stand-in for NVIDIA's driver with a simulated GPU, which runs real cubins.
 *
 * driver/ is libcuda, engine/ is libcudadebugger, and device/ is the GPU, which both contain.
 * This is the state that they share. gpu/gpu.h says who may lock it.
 */
#pragma once
#include <cudadebugger.h>

#include "../gpu/gpu.h"
#include "device/instruction.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
#define PUBLISH(field, value) (STORE(field, value), gpu_ring())
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EXPORTED __attribute__((visibility("default")))
#define EACH_BIT(index, mask) \
    for (uint64_t rest_ = (mask), index; rest_ && (index = __builtin_ctzll(rest_), true); rest_ &= rest_ - 1)

#define DEVICE_NAME "a simulated GPU"
#define DEVICE_TYPE "GH100"
#define ARCHITECTURE "sm_90"
enum { SMS = 3, WARPS = 64, LANES = 32, REGISTERS = 255, UNIFORM_REGISTERS = 63, PREDICATES = PT + 1 };
enum { BLOCKS = 4 * SMS, QUEUED_GRIDS = 64, SHARED_BYTES = 48 << 10, BANK_BYTES = 0x1300 };
enum { PARAMETERS_AT = 0x210, STACK_BOTTOM = 0xfff9c0, STACK_TOP = 0xfffdc0, MODULE_BANK = 3 };

/* The host has nothing at these addresses. */
#define GLOBAL_BASE 0x610000000000ull
#define SHARED_WINDOW 0x620000000000ull
#define LOCAL_WINDOW 0x630000000000ull
#define CONTEXT ((uint64_t)&gpu->has_context)

struct region {
    uint64_t address, bytes;
    enum use { FREED, BUFFER, CODE, CONSTANTS } use;
};

struct function {
    struct module *module;
    const char *name;
    unsigned section, symbol, registers, shared_bytes, parameter_count, parameter_bytes;
    struct { unsigned offset, bytes; } parameters[16];
    uint64_t address, bytes;
    bool is_kernel, is_loaded;
    struct instruction *code;
};

struct module {
    char image[1 << 20] __attribute__((aligned(8)));
    size_t image_bytes;
    struct function functions[16];
    unsigned function_count, loaded_count, constants_section;
    CUDBGLoadedFunctionInfo loaded[16];
    struct region constants;
    bool is_unloaded;
    struct instruction code[8192];
};

struct grid {
    uint64_t id, bank;
    struct function *function;
    CuDim3 blocks, threads;
    unsigned shared_bytes, host_thread;
    bool is_announced;
};

struct lane {
    uint64_t pc, returns[16];
    unsigned depth;
    CuDim3 thread;
    uint32_t registers[REGISTERS], predicates[PREDICATES];
    char stack[STACK_TOP - STACK_BOTTOM];
};

struct warp {
    struct block *block;
    unsigned slot;
    /* A lane that waits stays at the instruction that makes it wait. */
    uint32_t valid, waiting, faulted, barriers[CUDBG_MAX_WARP_BARRIERS];
    uint32_t registers[UNIFORM_REGISTERS], predicates[PREDICATES];
    CUDBGBreakpointHandle hit;
    CUDBGException_t exception;
    uint64_t error_pc;
    struct lane lanes[LANES];
};

struct block {
    struct grid *grid;
    CuDim3 index;
    unsigned sm;
    /* Those that have not exited, as a mask of the SM's slots. Without any, the block is gone. */
    uint64_t warps;
    char shared[SHARED_BYTES];
};

/* One party posts, and the client reads. */
struct queue {
    unsigned posted, read, acknowledged;
    CUDBGEvent events[256];
};

struct breakpoint {
    uint64_t address;
    CUDBGBreakpointHandle handle;
    bool is_enabled;
};

/* The program begins one when there is none. Whoever has the lock may end it. */
struct session {
    uint32_t id, capabilities, resume_flag;
    bool needs_stub, has_stub, is_initialized, announces_launches, breaks_on_launch;
    bool is_cleared, is_detaching, is_cleanup_requested, is_cleaned_up, has_skipped_call;
    unsigned notifications, breakpoint_count;
    struct queue from_program, from_device, asynchronous;
    struct breakpoint breakpoints[256];
    CUDBGBreakpointHandle last_handle;
};

struct state {
    /* The program writes these. */
    pid_t program;
    uint32_t *ipc_flag, *initialized_flag;
    bool has_context;
    unsigned module_count, region_count, session_count;
    uint64_t submitted;
    struct module modules[4];
    struct region regions[1024];
    struct grid grids[QUEUED_GRIDS];

    /* There is a session while this is not 0. */
    pid_t client;
    struct session session;

    /* These need the lock. A trap halts the device; only a suspended one can be inspected. */
    bool is_halted, is_suspended, has_dumped;
    int sticky_error;
    struct { unsigned sm; CUDBGException_t exception; uint64_t pc; } fault_after_exit;
    uint64_t finished, blocks_started;
    struct block blocks[BLOCKS];
    struct warp warps[SMS][WARPS];

    char memory[64 << 20];
};

static struct state *const gpu = GPU_STATE;

/* From the file `settings` beside the library, which all processes can find. */
struct settings {
    unsigned driver, major, minor, revision, slots, capabilities, busy;
    bool is_eager, loads_at_launch, lacks_device, faults_after_exit;
    /* NVIDIA's LLDB says so of drivers from 590 on. The manual has no such rule. */
    bool replays_after_flag;
};
const struct settings *settings(void);

/* The link by which a program tells this client that it is there. */
void meeting_path(char path[4096], pid_t client);
/* Returns how many events the queue has had. */
unsigned post(struct queue *queue, CUDBGEvent event);
void notify(void);

static inline bool has_capability(CUDBGCapabilityFlags capability)
{
    return gpu->session.capabilities & capability;
}

static inline bool is_running(void)
{
    return !LOAD(gpu->is_suspended) && !LOAD(gpu->is_halted);
}
