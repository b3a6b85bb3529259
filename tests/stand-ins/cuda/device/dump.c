/* The device as a core file. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../core/core.h"
#include "../core/relocate.h"
#include "device.h"

#define BYTES(array, count) ((struct core_bytes){array, (count) * sizeof *(array)})
#define UNLESS(flag, ...) (flags & CUDBG_COREDUMP_SKIP_##flag ? (struct core_bytes){0} : (struct core_bytes){__VA_ARGS__})

/* The tree that `core_write` takes. */
struct tree {
    struct core_sm sms[SMS];
    struct core_block blocks[SMS][BLOCKS];
    struct core_warp warps[BLOCKS][WARPS];
    struct core_lane lanes[SMS][WARPS][LANES];
    CudbgBacktraceTableEntry calls[SMS][WARPS][LANES][COUNT(gpu->warps[0]->lanes->returns)];
    struct core_module modules[COUNT(gpu->modules)];
    struct core_bytes global[COUNT(gpu->regions)];
    struct core_grid grid;
    CudbgConstBankTableEntry banks[2];
};

char *relocated_image(struct module *module)
{
    char *image = memcpy(malloc(module->image_bytes), module->image, module->image_bytes);
    for (unsigned index = 0; index < LOAD(module->loaded_count); index++)
        cubin_place(image, module->loaded[index].sectionIndex, module->loaded[index].address);
    if (module->constants.bytes)
        cubin_place(image, module->constants_section, module->constants.address);
    return image;
}

static struct core_warp describe_warp(struct tree *tree, struct warp *warp, unsigned flags)
{
    struct grid *grid = warp->block->grid;
    struct core_lane *lanes = tree->lanes[warp->block->sm][warp->slot], *next = lanes;
    EACH_BIT(index, warp->valid) {
        struct lane *lane = warp->lanes + index;
        CudbgBacktraceTableEntry *calls = tree->calls[warp->block->sm][warp->slot][index];
        for (unsigned level = 0; level < lane->depth; level++) {
            uint64_t address = lane->returns[lane->depth - 1 - level];
            calls[level] = (CudbgBacktraceTableEntry){offset_in_function(address), address, level};
        }
        *next++ = (struct core_lane){
            {lane->pc, offset_in_function(lane->pc), index, lane->thread.x, lane->thread.y, lane->thread.z,
             exception_of(warp, index), lane->depth, .cbuThreadState = CUDBG_CBU_THREAD_STATE_READY},
            BYTES(lane->registers, grid->function->registers), BYTES(lane->predicates, PREDICATES),
            UNLESS(LOCAL_MEMORY, lane->stack, sizeof lane->stack, STACK_BOTTOM), BYTES(calls, lane->depth),
        };
    }
    return (struct core_warp){
        {warp->error_pc, warp->slot, warp->valid, active_lanes(warp), warp->hit != 0, warp->exception != 0,
         .numRegs = grid->function->registers, .sharedMemSize = grid->shared_bytes,
         .cbuActiveLanesMask = active_lanes(warp), .cbuExitedLanesMask = ~warp->valid},
        BYTES(warp->registers, UNIFORM_REGISTERS), BYTES(warp->predicates, PREDICATES), lanes, next - lanes,
    };
}

static void describe_block(struct tree *tree, struct block *block, unsigned flags)
{
    struct core_sm *sm = tree->sms + block->sm;
    struct core_warp *warps = tree->warps[block - gpu->blocks], *next = warps;
    EACH_BIT(slot, block->warps) {
        struct warp *warp = &gpu->warps[block->sm][slot];
        *next++ = describe_warp(tree, warp, flags);
        if (warp->exception)
            sm->row.exception = warp->exception, sm->row.errorPC = warp->error_pc, sm->row.errorPCValid = true;
    }
    tree->blocks[block->sm][sm->block_count++] = (struct core_block){
        {block->grid->id, block->index.x, block->index.y, block->index.z},
        UNLESS(SHARED_MEMORY, block->shared, block->grid->shared_bytes), warps, next - warps,
    };
}

static void describe_grid(struct tree *tree, struct grid *grid, unsigned flags)
{
    struct function *function = grid->function;
    size_t banks = 0;
    EACH_BIT(bank, 1 | 1 << MODULE_BANK)
        if (bank_of(grid, bank).bytes)
            tree->banks[banks++] = (CudbgConstBankTableEntry){bank_of(grid, bank).address, bank_of(grid, bank).bytes, bank};
    tree->grid = (struct core_grid){
        {grid->id, CONTEXT, (uint64_t)function, function->address, (uint64_t)function->module, 0, PARAMETERS_AT,
         CUDBG_KNL_TYPE_APPLICATION, CUDBG_KNL_ORIGIN_CPU, CUDBG_GRID_STATUS_ACTIVE, function->registers,
         grid->blocks.x, grid->blocks.y, grid->blocks.z, grid->threads.x, grid->threads.y, grid->threads.z,
         .attrHostTid = grid->host_thread},
        {in_global(grid->bank, BANK_BYTES) + PARAMETERS_AT, function->parameter_bytes},
        UNLESS(CONSTBANK_MEMORY, tree->banks, banks * sizeof *tree->banks),
    };
}

static size_t describe_memory(struct tree *tree, unsigned flags)
{
    size_t count = 0;
    for (struct region *it = gpu->regions; it < gpu->regions + LOAD(gpu->region_count); it++) {
        unsigned skipped_by = it->use == CONSTANTS ? CUDBG_COREDUMP_SKIP_CONSTBANK_MEMORY : CUDBG_COREDUMP_SKIP_GLOBAL_MEMORY;
        if ((it->use == CONSTANTS || it->use == BUFFER) && !(flags & skipped_by))
            tree->global[count++] = (struct core_bytes){in_global(it->address, it->bytes), it->bytes, it->address};
    }
    return count;
}

bool dump(const char *path, CUDBGCoredumpGenerationFlags flags)
{
    struct tree *tree = calloc(1, sizeof *tree);
    size_t module_count = LOAD(gpu->module_count), grid_count = 0;
    for (unsigned sm = 0; sm < SMS; sm++)
        tree->sms[sm] = (struct core_sm){{sm}, .blocks = tree->blocks[sm]};
    EACH_BLOCK(block) {
        describe_block(tree, block, flags);
        describe_grid(tree, block->grid, flags);
        grid_count = 1;
    }
    for (size_t index = 0; index < module_count; index++) {
        struct module *module = gpu->modules + index;
        tree->modules[index] = (struct core_module){{(uint64_t)module}, {relocated_image(module), module->image_bytes},
            UNLESS(NONRELOCATED_ELF_IMAGES, module->image, module->image_bytes)};
    }
    struct core_context context = {{CONTEXT, SHARED_WINDOW, LOCAL_WINDOW, .tid = gpu->program}, tree->modules, module_count};
    struct core_device device = {
        {.numSMs = SMS, WARPS, LANES, REGISTERS, PREDICATES, 9, 0, INSTRUCTION_BYTES,
         .numUniformRegsPrWarp = UNIFORM_REGISTERS, PREDICATES, CUDBG_MAX_WARP_BARRIERS},
        DEVICE_NAME, DEVICE_TYPE, ARCHITECTURE, &context, &tree->grid, tree->sms, gpu->has_context, grid_count, SMS,
    };
    int error = core_write(&(struct core){settings()->driver, &device, tree->global, NULL, 1, describe_memory(tree, flags)}, path);
    for (size_t index = 0; index < module_count; index++)
        free((void *)tree->modules[index].relocated.data);
    free(tree);
    return !error;
}

/* The device has the environment that the program had at cuInit. */
static bool is_enabled(const char *variable)
{
    return !strcmp(getenv(variable) ?: "", "1");
}

static void dump_as_configured(void)
{
    char *path, host[256] = "";
    size_t length;
    FILE *name = open_memstream(&path, &length);
    gethostname(host, sizeof host - 1);
    for (const char *at = getenv("CUDA_COREDUMP_FILE") ?: "core_%t_%h_%p.nvcudmp"; *at; at++)
        if (*at != '%' || !at[1] || !strchr("hpt", at[1]))
            fputc(*at, name);
        else if (*++at == 'h')
            fputs(host, name);
        else
            fprintf(name, "%ld", *at == 'p' ? gpu->program : time(NULL));
    fclose(name);
    STORE(gpu->has_dumped, dump(path, CUDBG_COREDUMP_DEFAULT_FLAGS));
    free(path);
}

void dump_if_asked(void)
{
    if (is_enabled("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"))
        dump_as_configured();
}

void dump_if_triggered(void)
{
    static int trigger = -1;
    const char *path = getenv("CUDA_COREDUMP_PIPE");
    char bytes[64];
    if (trigger < 0 && path && is_enabled("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") && !mkfifo(path, 0600))
        trigger = open(path, O_RDWR | O_NONBLOCK);
    if (trigger >= 0 && read(trigger, bytes, sizeof bytes) > 0)
        dump_as_configured();
}
