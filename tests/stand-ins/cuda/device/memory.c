/* The address spaces. */
#include "device.h"

static bool holds(uint64_t start, uint64_t extent, uint64_t address, uint64_t bytes)
{
    return address - start < extent && bytes <= extent - (address - start);
}

struct region *region_at(uint64_t address, uint64_t bytes)
{
    for (struct region *region = gpu->regions + LOAD(gpu->region_count); region-- > gpu->regions;)
        if (region->use != FREED && holds(region->address, region->bytes, address, bytes))
            return region;
    return NULL;
}

char *in_global(uint64_t address, uint64_t bytes)
{
    return region_at(address, bytes) ? gpu->memory + (address - GLOBAL_BASE) : NULL;
}

char *in_shared(struct block *block, uint64_t address, uint64_t bytes)
{
    return holds(0, block->grid->shared_bytes, address, bytes) ? block->shared + address : NULL;
}

char *in_local(struct lane *lane, uint64_t address, uint64_t bytes)
{
    return holds(STACK_BOTTOM, sizeof lane->stack, address, bytes) ? lane->stack + (address - STACK_BOTTOM) : NULL;
}

struct region bank_of(struct grid *grid, unsigned bank)
{
    if (bank == 0)
        return (struct region){grid->bank, PARAMETERS_AT + grid->function->parameter_bytes};
    return bank == MODULE_BANK ? grid->function->module->constants : (struct region){0};
}

char *in_bank(struct grid *grid, unsigned bank, uint64_t address, uint64_t bytes)
{
    struct region region = bank_of(grid, bank);
    return holds(0, region.bytes, address, bytes) ? in_global(region.address + address, bytes) : NULL;
}

char *in_generic(struct warp *warp, struct lane *lane, uint64_t address, uint64_t bytes)
{
    if (address >> 32 == SHARED_WINDOW >> 32)
        return in_shared(warp->block, address - SHARED_WINDOW, bytes);
    if (address >> 32 == LOCAL_WINDOW >> 32)
        return in_local(lane, address - LOCAL_WINDOW, bytes);
    return in_global(address, bytes);
}

struct function *function_at(uint64_t address)
{
    for (struct module *module = gpu->modules; module < gpu->modules + LOAD(gpu->module_count); module++)
        for (struct function *it = module->functions; it < module->functions + module->function_count; it++)
            if (it->is_loaded && holds(it->address, it->bytes, address, 1))
                return it;
    return NULL;
}

uint64_t offset_in_function(uint64_t pc)
{
    return function_at(pc) ? pc - function_at(pc)->address : pc;
}
