/* The simulated GPU. Whatever changes warps needs the lock. */
#pragma once
#include "../state.h"

#define EACH_BLOCK(block) \
    for (struct block *block = gpu->blocks; block < gpu->blocks + BLOCKS; block++) \
        if (block->warps)

/* listing.c: fills in the code of the module's functions from what nvdisasm made of the cubin. */
void decode(struct module *module);

/* memory.c: each returns NULL unless the whole range is there. */
struct region *region_at(uint64_t address, uint64_t bytes);
char *in_global(uint64_t address, uint64_t bytes);
char *in_shared(struct block *block, uint64_t address, uint64_t bytes);
char *in_local(struct lane *lane, uint64_t address, uint64_t bytes);
char *in_bank(struct grid *grid, unsigned bank, uint64_t address, uint64_t bytes);
char *in_generic(struct warp *warp, struct lane *lane, uint64_t address, uint64_t bytes);
struct region bank_of(struct grid *grid, unsigned bank);
struct function *function_at(uint64_t address);
uint64_t offset_in_function(uint64_t pc);

/* arithmetic.c: an instruction that concerns one lane alone. */
CUDBGException_t compute(struct warp *warp, struct lane *lane, const struct instruction *instruction);
uint32_t value_of(struct warp *warp, struct lane *lane, const struct operand *operand);

/* warp.c */
uint32_t active_lanes(struct warp *warp);
uint64_t active_pc(struct warp *warp);
/* Runs one instruction. False if the warp has exited, waits, or traps. */
bool advance(struct warp *warp);
struct breakpoint *breakpoint_at(uint64_t address);

static inline CUDBGException_t exception_of(struct warp *warp, unsigned lane)
{
    return warp->faulted >> lane & 1 ? warp->exception : CUDBG_EXCEPTION_NONE;
}

/* scheduler.c */
bool work(void);
/* Ends a grid that is done, and starts the blocks that have room. */
void dispatch(void);
uint64_t valid_warps(unsigned sm);
uint64_t broken_warps(unsigned sm);
uint64_t faulted_warps(unsigned sm);
void report_suspension(void);
void resume(void);
void end_session(void);

/* dump.c */
char *relocated_image(struct module *module);
bool dump(const char *path, CUDBGCoredumpGenerationFlags flags);
void dump_if_asked(void);
void dump_if_triggered(void);
/* The lanes that wait in an instruction of that kind. */
uint32_t waiting_at(struct warp *warp, enum operation operation);
