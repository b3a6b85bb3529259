// Writes the core that standard input describes, to the path in its argument. Registers and memory are
// pseudo-random. Each line belongs to the latest of the kind above it, and CODE is SECTION+OFFSET or 0.
//
//   core DRIVER SEED REGISTERS LOCAL_BYTES HAS_MEMORY
//     device SM_NUMBER MULTIPROCESSORS
//       cubin PATH
//         grid ID ENTRY_CODE PARAMETERS_OFFSET BLOCKS_XYZ THREADS_XYZ
//       sm ID EXCEPTION ERROR_CODE
//         block GRID_ID XYZ
//           warp ID FIRST_THREAD ACTIVE_MASK IS_BROKEN BARRIER_SCOPE ERROR_CODE
//             lanes MASK EXCEPTION DEPTH CODE RETURN_CODE...
//               return STACK_BYTES COUNT (REGISTER OFFSET)...    the latest lane leaves a frame
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../stand-ins/cuda/core/core.h"
#include "../../stand-ins/cuda/core/relocate.h"

// As in tests/src/cuda_cores.rs.
#define BUFFER 0x7f1000000000
#define BANK_0 0x7f2000000000
#define SHARED_WINDOW 0x7ffe00000000
#define LOCAL_WINDOW 0x7ffd00000000
enum { BUFFER_BYTES = 4096, SHARED_BYTES = 2048, STACK_TOP = 0xfffdc0, MOST = 4096 };

// Adds an item to one of the tree's lists, which have room for `room`.
#define ADD(list, count, room) \
    ((list) = (list) ? (list) : calloc(room, sizeof *(list)), assert((count) < (room)), (void *)&(list)[(count)++])

static struct core core;
static uint64_t state, next_address = 0x7f3000000000;
static unsigned register_count, local_bytes, has_memory;
static struct core_device *device;
static struct core_context *context;
static struct core_module *module;
static struct core_sm *sm;
static struct core_block *block;
static struct core_warp *warp;
static unsigned first_thread;

static uint64_t number(void)
{
    long value;
    assert(scanf("%li", &value) == 1);
    return value;
}

static struct core_bytes seeded(size_t size, uint64_t address, uint32_t mask)
{
    uint32_t *words = malloc(size + 4);
    for (size_t at = 0; at <= size / 4; at++) {
        state ^= state << 13, state ^= state >> 7, state ^= state << 17;
        words[at] = state >> 16 & mask;
    }
    return (struct core_bytes){words, size, address};
}

static struct core_bytes memory(size_t size, uint64_t address)
{
    struct core_bytes bytes = seeded(size, address, ~0u);
    return has_memory ? bytes : (struct core_bytes){0};
}

static void add_global(size_t size, uint64_t address)
{
    *(struct core_bytes *)ADD(core.global, core.global_count, MOST) = memory(size, address);
}

// Returns the address in the latest cubin, and the offset in its section.
static uint64_t code(uint64_t *offset)
{
    char name[512];
    assert(scanf("%511s", name) == 1);
    char *plus = strchr(name, '+');
    if (!plus)
        return 0;
    *plus = 0, *offset = strtoul(plus + 1, NULL, 0);
    void *cubin = (void *)module->relocated.data;
    unsigned index = cubin_section_count(cubin);
    while (strcmp(cubin_section_name(cubin, --index), name))
        assert(index);
    return cubin_sections(cubin)[index].sh_addr + *offset;
}

static void add_device(void)
{
    device = ADD(core.devices, core.device_count, 8);
    unsigned version = number(), id = core.device_count - 1;
    device->row = (CudbgDeviceTableEntry){.devId = id, .pciBusId = id + 1, .numSMs = number(), .numWarpsPerSM = 64,
        .numLanesPerWarp = 32, .numRegsPerLane = 255, .numPredicatesPrLane = 8, .smMajor = version / 10, .smMinor = version % 10,
        .instructionSize = 16, .numUniformRegsPrWarp = 63, .numUniformPredicatesPrWarp = 8};
    assert(asprintf((char **)&device->architecture, "sm_%u", version) > 0 && asprintf((char **)&device->name, "Seeded GPU %u", id) > 0);
    device->type = "GH100";
    context = ADD(device->contexts, device->context_count, 1);
    context->row = (CudbgContextTableEntry){0x5000 + id, SHARED_WINDOW, LOCAL_WINDOW, 0, id, 1};
}

static void add_cubin(void)
{
    char path[4096];
    assert(scanf(" %4095[^\n]", path) == 1);
    FILE *file = fopen(path, "r");
    assert(file && !fseek(file, 0, SEEK_END));
    size_t size = ftell(file);
    char *cubin = malloc(2 * size);
    assert(!fseek(file, 0, SEEK_SET) && fread(cubin, size, 1, file) && !fclose(file));
    module = ADD(context->modules, context->module_count, MOST);
    *module = (struct core_module){{next_address}, {cubin, size, 0}, {memcpy(cubin + size, cubin, size), size, 0}};
    for (unsigned index = 1; index < cubin_section_count(cubin); index++) {
        const char *name = cubin_section_name(cubin, index);
        int is_data = !strncmp(name, ".nv.global", 10) || !strcmp(name, ".nv.constant3");
        if (!is_data && strncmp(name, ".text.", 6))
            continue;
        cubin_place(cubin, index, next_address);
        if (is_data && context->module_count <= 4)
            add_global(cubin_sections(cubin)[index].sh_size, next_address);
        next_address += 1 << 20;
    }
}

static void add_grid(void)
{
    struct core_grid *grid = ADD(device->grids, device->grid_count, 16);
    CudbgGridTableEntry *row = &grid->row;
    uint64_t offset;
    *row = (CudbgGridTableEntry){.gridId64 = number(), .contextId = context->row.contextId, .moduleHandle = module->row.moduleHandle,
        .kernelType = 2, .gridStatus = 2, .numRegs = register_count};
    row->function = row->functionEntry = code(&offset);
    row->paramsOffset = number();
    for (uint32_t *size = &row->gridDimX; size <= &row->blockDimZ; size++)
        *size = number();
    grid->parameters = memory(64, 0);
    // The kernels begin with two pointers.
    if (has_memory)
        memcpy((void *)grid->parameters.data, (uint64_t[]){BUFFER, BUFFER + 1024}, 16);
    CudbgConstBankTableEntry *bank = malloc(sizeof *bank);
    *bank = (CudbgConstBankTableEntry){BANK_0 + (core.global_count << 16), 1024, 0};
    grid->banks = (struct core_bytes){bank, sizeof *bank, 0};
    add_global(bank->size, bank->addr);
}

static void add_lanes(void)
{
    uint32_t mask = number(), exception = number(), depth = number();
    uint64_t offset = 0, pc = code(&offset);
    CudbgBacktraceTableEntry *calls = calloc(depth + 1, sizeof *calls);
    for (uint32_t level = 0; level < depth; level++)
        calls[level].virtualReturnAddress = code(&calls[level].returnAddress), calls[level].level = level;
    const struct core_grid *grid = device->grids;
    while (grid->row.gridId64 != block->row.gridId64)
        grid++;
    uint32_t width = grid->row.blockDimX, height = grid->row.blockDimY;
    warp->row.validLanesMask |= mask;
    for (; mask; mask &= mask - 1) {
        struct core_lane *lane = ADD(warp->lanes, warp->lane_count, 32);
        uint32_t id = __builtin_ctz(mask), thread = first_thread + id;
        lane->row = (CudbgThreadTableEntry){pc, offset, id, thread % width, thread / width % height, thread / width / height, exception, depth, 0, 0, 1, 0};
        lane->registers = seeded(4 * register_count, 0, ~0u);
        lane->predicates = seeded(4 * 8, 0, 1);
        lane->local = memory(local_bytes, STACK_TOP - local_bytes);
        lane->calls = (struct core_bytes){calls, depth * sizeof *calls, 0};
        // R1 is the stack pointer, and the last predicate is always true.
        ((uint32_t *)lane->registers.data)[1] = STACK_TOP - local_bytes * 3 / 4;
        ((uint32_t *)lane->predicates.data)[7] = 1;
    }
}

static void leave_frame(void)
{
    const struct core_lane *lane = &warp->lanes[warp->lane_count - 1];
    uint32_t *registers = (uint32_t *)lane->registers.data, bytes = number();
    const char *frame = (const char *)lane->local.data + (registers[1] - lane->local.address);
    for (unsigned count = number(); count; count--) {
        uint32_t *saved = &registers[number()];
        memcpy(saved, frame + number(), 4);
    }
    registers[1] += bytes;
}

int main(int count, char **arguments)
{
    uint64_t offset;
    for (char kind[16]; scanf("%15s", kind) == 1;) {
        if (!strcmp(kind, "core")) {
            core.driver = number(), state = number() * 0x9e3779b97f4a7c15 + 1;
            register_count = number(), local_bytes = number(), has_memory = number();
            add_global(BUFFER_BYTES, BUFFER);
            *(struct core_bytes *)ADD(core.managed, core.managed_count, 1) = memory(BUFFER_BYTES, BUFFER + BUFFER_BYTES);
        } else if (!strcmp(kind, "device")) {
            add_device();
        } else if (!strcmp(kind, "cubin")) {
            add_cubin();
        } else if (!strcmp(kind, "grid")) {
            add_grid();
        } else if (!strcmp(kind, "sm")) {
            sm = ADD(device->sms, device->sm_count, 256);
            sm->row.smId = number(), sm->row.exception = number(), sm->row.errorPC = code(&offset);
            sm->row.errorPCValid = !!sm->row.errorPC;
            sm->exception_text = sm->row.exception ? "as seeded" : NULL;
        } else if (!strcmp(kind, "block")) {
            block = ADD(sm->blocks, sm->block_count, 32);
            block->row.gridId64 = number(), block->row.blockIdxX = number(), block->row.blockIdxY = number(), block->row.blockIdxZ = number();
            block->shared = memory(SHARED_BYTES, 0);
        } else if (!strcmp(kind, "warp")) {
            warp = ADD(block->warps, block->warp_count, 32);
            CudbgWarpTableEntry *row = &warp->row;
            row->warpId = number(), first_thread = number(), row->activeLanesMask = number(), row->isWarpBroken = number();
            row->barrierScope = number(), row->errorPC = code(&offset), row->errorPCValid = !!row->errorPC;
            row->numRegs = register_count, row->sharedMemSize = SHARED_BYTES;
            warp->uniform_registers = seeded(4 * 63, 0, ~0u);
            warp->uniform_predicates = seeded(4 * 8, 0, 1);
            ((uint32_t *)warp->uniform_predicates.data)[7] = 1;
        } else if (!strcmp(kind, "return")) {
            leave_frame();
        } else {
            assert(!strcmp(kind, "lanes"));
            add_lanes();
        }
    }
    assert(count == 2);
    return core_write(&core, arguments[1]) ? perror(arguments[1]), 1 : 0;
}
