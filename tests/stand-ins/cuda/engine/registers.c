/* Registers and predicates, of lanes and of warps. A warp has only the registers that its kernel needs. */
#include <string.h>

#include "engine.h"

#define IN_USE call.warp->block->grid->function->registers
#define COPY(to, from, first, count, limit) \
    DEMAND((to) && (from) && (uint64_t)(first) + (count) <= (limit), INVALID_ARGS, "the warp has no such registers"); \
    memcpy(to, from, (count) * sizeof(uint32_t)); \
    return CUDBG_SUCCESS

static CUDBGResult readRegisterRange60(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t first, uint32_t count, uint32_t *out)
{
    ENTER(LANE, dev, sm, wp, ln);
    const uint32_t *from = call.lane->registers + first;
    COPY(out, from, first, count, IN_USE);
}

static CUDBGResult readRegisterRange(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t first, uint32_t count,
                                     uint32_t *out, uint32_t *count_read)
{
    ENTER(LANE, dev, sm, wp, ln);
    const uint32_t *from = call.lane->registers + first;
    if (first < IN_USE && count > IN_USE - first)
        count = IN_USE - first;
    if (count_read)
        *count_read = count;
    COPY(out, from, first, count, IN_USE);
}

static CUDBGResult readRegister(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t number, uint32_t *out)
{
    return readRegisterRange60(dev, sm, wp, ln, number, 1, out);
}

static CUDBGResult writeRegister(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t number, uint32_t value)
{
    ENTER(LANE, dev, sm, wp, ln);
    DEMAND(number < IN_USE, INVALID_ARGS, "the warp has no such register");
    call.lane->registers[number] = value;
    return CUDBG_SUCCESS;
}

/* The header calls the count one of bytes, but NVIDIA's clients pass one of registers. */
static CUDBGResult readUniformRegisterRange(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t first, uint32_t count, uint32_t *out)
{
    ENTER(WARP, dev, sm, wp);
    const uint32_t *from = call.warp->registers + first;
    COPY(out, from, first, count, UNIFORM_REGISTERS);
}

static CUDBGResult writeUniformRegister(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t number, uint32_t value)
{
    ENTER(WARP, dev, sm, wp);
    DEMAND(number < UNIFORM_REGISTERS, INVALID_ARGS, "the warp has no such register");
    call.warp->registers[number] = value;
    return CUDBG_SUCCESS;
}

static CUDBGResult copy_predicates(uint32_t *to, const uint32_t *from, uint32_t count)
{
    for (unsigned index = 0; from && index < count && index < PREDICATES; index++)
        DEMAND(from[index] <= 1, INVALID_ARGS, "a predicate is 0 or 1");
    COPY(to, from, 0, count, PREDICATES);
}

static CUDBGResult readPredicates(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t count, uint32_t *out)
{
    ENTER(LANE, dev, sm, wp, ln);
    return copy_predicates(out, call.lane->predicates, count);
}

static CUDBGResult writePredicates(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t ln, uint32_t count, const uint32_t *values)
{
    ENTER(LANE, dev, sm, wp, ln);
    return copy_predicates(call.lane->predicates, values, count);
}

static CUDBGResult readUniformPredicates(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t count, uint32_t *out)
{
    ENTER(WARP, dev, sm, wp);
    return copy_predicates(out, call.warp->predicates, count);
}

static CUDBGResult writeUniformPredicates(uint32_t dev, uint32_t sm, uint32_t wp, uint32_t count, const uint32_t *values)
{
    ENTER(WARP, dev, sm, wp);
    return copy_predicates(call.warp->predicates, values, count);
}

void add_registers(struct CUDBGAPI_st *api)
{
    SLOT(readRegisterRange60), SLOT(readRegisterRange), SLOT(readRegister), SLOT(writeRegister);
    SLOT(readUniformRegisterRange), SLOT(writeUniformRegister);
    SLOT(readPredicates), SLOT(writePredicates), SLOT(readUniformPredicates), SLOT(writeUniformPredicates);
}
