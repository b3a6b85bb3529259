/* Reads and writes of each address space, with the error that the header names for it. */
#include <string.h>

#include "engine.h"

#define PARAMETERS_STOPPED
#define PARAMETERS_DEVICE uint32_t dev,
#define PARAMETERS_WARP uint32_t dev, uint32_t sm, uint32_t wp,
#define PARAMETERS_LANE uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln,
#define ENTER_STOPPED ENTER(STOPPED)
#define ENTER_DEVICE ENTER(STOPPED, dev)
#define ENTER_WARP ENTER(WARP, dev, sm, wp)
#define ENTER_LANE ENTER(LANE, dev, sm, wp, ln)

#define ACCESS(name, scope, type, place, error, to, from) \
    static CUDBGResult name(PARAMETERS_##scope uint64_t address, type buffer, uint32_t bytes) \
    { \
        ENTER_##scope; \
        DEMAND(buffer, INVALID_ARGS, "a pointer is null"); \
        char *memory = place; \
        EXPECT(memory, error, "the range is not within the space"); \
        memcpy(to, from, bytes); \
        return CUDBG_SUCCESS; \
    }
#define SPACE(name, scope, place, error) \
    ACCESS(read##name, scope, void *, place, error, buffer, memory) \
    ACCESS(write##name, scope, const void *, place, error, memory, buffer)

/* The address of a parameter is its offset in constant bank 0, as in the DWARF. */
SPACE(ParamMemory, WARP, in_bank(call.warp->block->grid, 0, address, bytes), INVALID_MEMORY_ACCESS)
SPACE(SharedMemory, WARP, in_shared(call.warp->block, address, bytes), INVALID_MEMORY_ACCESS)
SPACE(LocalMemory, LANE, in_local(call.lane, address, bytes), INVALID_ADDRESS)
SPACE(GenericMemory, LANE, in_generic(call.warp, call.lane, address, bytes), INVALID_MEMORY_ACCESS)
SPACE(GlobalMemory, STOPPED, in_global(address, bytes), INVALID_MEMORY_ACCESS)
ACCESS(readCodeMemory, DEVICE, void *, function_at(address) ? in_global(address, bytes) : NULL, INVALID_ADDRESS, buffer, memory)

void add_spaces(struct CUDBGAPI_st *api)
{
    SLOT(readParamMemory), SLOT(writeParamMemory), SLOT(readSharedMemory), SLOT(writeSharedMemory);
    SLOT(readLocalMemory), SLOT(writeLocalMemory), SLOT(readGenericMemory), SLOT(writeGenericMemory);
    SLOT(readGlobalMemory), SLOT(writeGlobalMemory), SLOT(readCodeMemory);
}
