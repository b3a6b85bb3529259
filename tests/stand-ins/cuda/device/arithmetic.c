/* What an instruction does to one lane's registers and to memory. */
#include <string.h>

#include "device.h"

union word { uint32_t bits; float real; };
#define REAL(value) ((union word){.bits = (value)}.real)
#define BITS(value) ((union word){.real = (value)}.bits)

uint32_t value_of(struct warp *warp, struct lane *lane, const struct operand *operand)
{
    if (operand->kind == PREDICATE)
        return (operand->index == PT || lane->predicates[operand->index]) != operand->is_negated;
    uint32_t value = operand->kind == REGISTER ? lane->registers[operand->index]
                   : operand->kind == UNIFORM  ? warp->registers[operand->index]
                                               : operand->value;
    return operand->is_negated ? -value : value;
}

static void assign(struct warp *warp, struct lane *lane, const struct operand *operand, uint32_t value)
{
    if (operand->kind == REGISTER)
        lane->registers[operand->index] = value;
    else if (operand->kind == UNIFORM)
        warp->registers[operand->index] = value;
    else if (operand->kind == PREDICATE && operand->index != PT)
        lane->predicates[operand->index] = value & 1;
}

static uint32_t special(struct warp *warp, struct lane *lane, enum special which)
{
    CuDim3 thread = lane->thread, block = warp->block->index;
    return (uint32_t[]){
        [TID_X] = thread.x, thread.y, thread.z, [CTAID_X] = block.x, block.y, block.z,
        [CGA_CTA_ID] = 0, [SWINHI] = SHARED_WINDOW >> 32, [LMEMHIOFF] = STACK_BOTTOM,
    }[which];
}

static uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t result = 0;
    EACH_BIT(row, table)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static bool compare(unsigned comparison, uint32_t a, uint32_t b)
{
    bool is_less = comparison & UNSIGNED ? a < b : (int32_t)a < (int32_t)b;
    return comparison & (is_less ? LESS : a == b ? EQUAL : GREATER);
}

static uint32_t rounded_up(uint32_t integer)
{
    return BITS(integer) + ((double)(float)integer < integer);
}

static uint32_t truncated(float real)
{
    return real >= 0x1p32f ? UINT32_MAX : real > 0 ? (uint32_t)real : 0;
}

static CUDBGException_t load_constant(struct warp *warp, struct lane *lane, const struct operand *operands, size_t bytes)
{
    const struct operand *at = operands + 1;
    uint32_t address = at->value + (at->index == RZ ? 0 : lane->registers[at->index]);
    char *from = in_bank(warp->block->grid, at->bank, address, bytes);
    if (!from)
        return CUDBG_EXCEPTION_WARP_INVALID_CONST_ADDR_LDC;
    memcpy(lane->registers + operands[0].index, from, bytes);
    return CUDBG_EXCEPTION_NONE;
}

static CUDBGException_t transfer(struct warp *warp, struct lane *lane, const struct operand *operands, bool is_store)
{
    uint64_t address;
    memcpy(&address, lane->registers + operands[!is_store].index, sizeof address);
    uint32_t *word = (uint32_t *)in_generic(warp, lane, address, sizeof *word);
    if (address % sizeof *word)
        return CUDBG_EXCEPTION_WARP_MISALIGNED_ADDRESS;
    if (!word)
        return CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS;
    if (is_store)
        *word = value_of(warp, lane, operands + 1);
    else
        assign(warp, lane, operands, *word);
    return CUDBG_EXCEPTION_NONE;
}

CUDBGException_t compute(struct warp *warp, struct lane *lane, const struct instruction *instruction)
{
#define AT(index) value_of(warp, lane, operands + (index))
    const struct operand *operands = instruction->operands;
    uint64_t result;
    switch (instruction->operation) {
    case LDC: return load_constant(warp, lane, operands, 4);
    case LDC_64: return load_constant(warp, lane, operands, 8);
    case LD: return transfer(warp, lane, operands, false);
    case ST: return transfer(warp, lane, operands, true);
    case MOV:
    case R2UR: result = AT(1); break;
    case SEL: result = AT(3) ? AT(1) : AT(2); break;
    case S2R: result = special(warp, lane, AT(1)); break;
    case IADD3:
        if (operands[1].kind == PREDICATE) {
            result = (uint64_t)AT(2) + AT(3) + AT(4);
            assign(warp, lane, operands + 1, result >> 32 != 0);
        } else {
            result = AT(1) + AT(2) + AT(3);
        }
        break;
    case IADD3_X: result = AT(1) + AT(2) + AT(3) + AT(4) + AT(5); break;
    case IMAD: result = AT(1) * AT(2) + AT(3); break;
    case IMAD_HI: result = ((uint64_t)AT(1) * AT(2) + AT(3)) >> 32; break;
    case IABS: result = (int32_t)AT(1) < 0 ? -AT(1) : AT(1); break;
    case LEA: result = (AT(1) << AT(3)) + AT(2); break;
    case LOP3: result = look_up(AT(4), AT(1), AT(2), AT(3)); break;
    case PLOP3: result = look_up(AT(5), AT(2), AT(3), AT(4)); break;
    case ISETP: result = compare(instruction->comparison, AT(2), AT(3)) && AT(4); break;
    case SHF_L: result = (uint64_t)AT(1) << AT(2); break;
    case SHF_L_HI: result = ((uint64_t)AT(3) << 32 | AT(1)) << AT(2) >> 32; break;
    case SHF_R_HI: result = (int64_t)(int32_t)AT(3) >> AT(2); break;
    case FADD: result = BITS(REAL(AT(1)) + REAL(AT(2))); break;
    case FMUL: result = BITS(REAL(AT(1)) * REAL(AT(2))); break;
    case RCP: result = BITS(1 / REAL(AT(1))); break;
    case I2F_UP: result = rounded_up(AT(1)); break;
    case F2I: result = truncated(REAL(AT(1))); break;
    default: return CUDBG_EXCEPTION_NONE;
    }
    assign(warp, lane, operands, result);
    return CUDBG_EXCEPTION_NONE;
}
