/* What each instruction does. Only those that hipcc makes of the tests' kernels are here.
 * The pc is already past the instruction. `a`, `b` and `c` are its sources.
 */
#pragma once
#include "memory.h"

#define DOES(...) [](Wave &wave, const Instruction &instruction) { \
    [[maybe_unused]] const Operand *operands = instruction.operands; \
    [[maybe_unused]] context &state = wave.state; \
    __VA_ARGS__; }
#define SOURCES(type, first, lane) \
    [[maybe_unused]] type a = wave.get(operands[first], lane), b = wave.get(operands[first + 1], lane), \
                          c = wave.get(operands[first + 2], lane)

/* `flag` becomes scc, and may use `result`. */
#define SCALAR(type, value, flag) DOES(SOURCES(type, 1, 0); type result = value; state.scc = flag; wave.set(operands[0], result))
#define SCALAR_BITS(name, value) \
    {name "_b32", SCALAR(uint32_t, value, result)}, {name "_b64", SCALAR(uint64_t, value, result)}
#define VECTOR(type, value) DOES(EACH_ACTIVE_LANE(wave) { SOURCES(type, 1, lane); wave.set(operands[0], value, lane); })
#define FLOAT(operator) VECTOR(uint32_t, __builtin_bit_cast(uint32_t, __builtin_bit_cast(float, a) operator __builtin_bit_cast(float, b)))
#define BRANCH(condition) DOES(if (condition) state.pc += 4 * (int16_t)operands[0].value)
/* The second operand gets each lane's carry, and `carry` is that of the fifth. */
#define CARRYING(value) DOES( \
    uint64_t carries = 0; \
    EACH_ACTIVE_LANE(wave) { \
        SOURCES(uint32_t, 2, lane); \
        [[maybe_unused]] uint64_t carry = wave.get(operands[4]) >> lane & 1, result = value; \
        wave.set(operands[0], result, lane); \
        carries |= (result >> 32 & 1) << lane; \
    } \
    wave.set(operands[1], carries))

template <class Type, class Test> static void compare_scalars(Wave &wave, const Instruction &instruction)
{
    wave.state.scc = Test()((Type)wave.get(instruction.operands[0]), (Type)wave.get(instruction.operands[1]));
}

template <class Type, class Test> static void compare_vectors(Wave &wave, const Instruction &instruction)
{
    const Operand *operands = instruction.operands;
    uint64_t mask = 0;
    EACH_ACTIVE_LANE(wave)
        mask |= (uint64_t)Test()((Type)wave.get(operands[1], lane), (Type)wave.get(operands[2], lane)) << lane;
    wave.set(operands[0], mask);
}

#define COMPARISONS(name, test) \
    {"s_cmp_" name "_u32", compare_scalars<uint32_t, test<>>}, {"s_cmp_" name "_i32", compare_scalars<int32_t, test<>>}, \
    {"v_cmp_" name "_u32", compare_vectors<uint32_t, test<>>}, {"v_cmp_" name "_i32", compare_vectors<int32_t, test<>>}, \
    {"v_cmp_" name "_u64", compare_vectors<uint64_t, test<>>}

static void wait_for_memory(Wave &wave, const Instruction &)
{
    wave.state.reasons |= wave.state.late_reasons;
    wave.state.late_reasons = 0;
}

static void end_wave(Wave &wave, const Instruction &instruction)
{
    wait_for_memory(wave, instruction);
    if (wave.state.reasons)
        wave.state.pc -= instruction.bytes;
    else
        wave.state.serial = 0;
}

static const struct { const char *names; Operation operation; } OPERATIONS[] = {
    {"s_nop s_sleep buffer_wbinvl1_vol buffer_gl0_inv buffer_gl1_inv buffer_invl2 buffer_wbl2", DOES()},
    {"s_waitcnt s_waitcnt_vscnt", wait_for_memory},
    {"s_endpgm", end_wave},
    {"s_barrier", DOES(state.is_at_barrier = true)},
    {"s_branch", BRANCH(true)},
    {"s_cbranch_execz", BRANCH(!wave.exec())},
    {"s_cbranch_execnz", BRANCH(wave.exec())},
    {"s_cbranch_scc0", BRANCH(!state.scc)},
    {"s_cbranch_scc1", BRANCH(state.scc)},
    {"s_cbranch_vccnz", BRANCH(wave.get(wave.mask_register(VCC)))},
    {"s_getpc_b64", DOES(wave.set(operands[0], state.pc))},
    {"s_setpc_b64", DOES(state.pc = wave.get(operands[0]))},
    {"s_swappc_b64", DOES(uint64_t target = wave.get(operands[1]); wave.set(operands[0], state.pc); state.pc = target)},

    {"s_mov_b32 s_mov_b64 s_setreg_b32", SCALAR(uint64_t, a, state.scc)},
    {"s_getreg_b32", SCALAR(uint64_t, a >> b & ((1ul << c) - 1), state.scc)},
    {"s_cselect_b32 s_cselect_b64", SCALAR(uint64_t, state.scc ? a : b, state.scc)},
    {"s_add_u32", SCALAR(uint32_t, a + b, result < a)},
    {"s_addc_u32", SCALAR(uint32_t, a + b + state.scc, ((uint64_t)a + b + state.scc) >> 32)},
    {"s_add_i32", SCALAR(uint32_t, a + b, ((a ^ result) & (b ^ result)) >> 31)},
    SCALAR_BITS("s_and", a & b),
    SCALAR_BITS("s_andn2", a & ~b),
    SCALAR_BITS("s_or", a | b),
    SCALAR_BITS("s_xor", a ^ b),
    SCALAR_BITS("s_lshl", a << b % (8 * sizeof a)),
    SCALAR_BITS("s_lshr", a >> b % (8 * sizeof a)),
    {"s_or_saveexec_b32 s_or_saveexec_b64", DOES(
        uint64_t before = wave.exec();
        wave.set(wave.mask_register(EXEC), before | wave.get(operands[1]));
        wave.set(operands[0], before);
        state.scc = wave.exec())},
    COMPARISONS("eq", std::equal_to),
    COMPARISONS("ne", std::not_equal_to),
    COMPARISONS("lt", std::less),
    COMPARISONS("gt", std::greater),

    {"v_readlane_b32", DOES(wave.set(operands[0], wave.get(operands[1], wave.get(operands[2]) % wave.lanes)))},
    {"v_writelane_b32", DOES(wave.set(operands[0], wave.get(operands[1]), wave.get(operands[2]) % wave.lanes))},
    {"v_readfirstlane_b32", DOES(wave.set(operands[0], wave.get(operands[1], wave.exec() ? __builtin_ctzll(wave.exec()) : 0)))},
    {"v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32", VECTOR(uint32_t, a)},
    {"v_pk_mov_b32", VECTOR(uint64_t, (uint32_t)(a >> 32 * instruction.takes_high_word[0]) | b >> 32 * instruction.takes_high_word[1] << 32)},
    {"v_cndmask_b32", VECTOR(uint64_t, c >> lane & 1 ? b : a)},
    {"v_add_u32 v_add_nc_u32", VECTOR(uint32_t, a + b)},
    {"v_sub_u32 v_sub_nc_u32", VECTOR(uint32_t, a - b)},
    {"v_mul_lo_u32", VECTOR(uint32_t, a * b)},
    {"v_min_u32", VECTOR(uint32_t, a < b ? a : b)},
    {"v_and_b32", VECTOR(uint32_t, a & b)},
    {"v_or_b32 v_or3_b32", VECTOR(uint32_t, a | b | c)},
    {"v_bfe_u32", VECTOR(uint32_t, a >> b % 32 & ((1u << c % 32) - 1))},
    {"v_lshl_add_u32", VECTOR(uint32_t, (a << b % 32) + c)},
    {"v_lshlrev_b32", VECTOR(uint32_t, b << a % 32)},
    {"v_lshrrev_b32", VECTOR(uint32_t, b >> a % 32)},
    {"v_ashrrev_i32", VECTOR(int32_t, b >> (a & 31))},
    {"v_lshlrev_b64", VECTOR(uint64_t, b << a % 64)},
    {"v_lshrrev_b64", VECTOR(uint64_t, b >> a % 64)},
    {"v_add_f32", FLOAT(+)},
    {"v_mul_f32", FLOAT(*)},
    {"v_add_co_u32 v_addc_co_u32 v_add_co_ci_u32", CARRYING(carry + a + b)},
    {"v_sub_co_u32 v_subb_co_u32 v_sub_co_ci_u32", CARRYING(a - carry - b)},
    {"v_mad_u64_u32", DOES(
        uint64_t carries = 0;
        EACH_ACTIVE_LANE(wave) {
            SOURCES(uint64_t, 2, lane);
            uint64_t result = (uint64_t)(uint32_t)a * (uint32_t)b + c;
            wave.set(operands[0], result, lane);
            carries |= (uint64_t)(result < c) << lane;
        }
        wave.set(operands[1], carries))},

    {"s_load_dword s_load_dwordx2 s_load_dwordx4", load_scalars},
    {"buffer_load_dword", transfer<BUFFER, false>},
    {"buffer_store_dword", transfer<BUFFER, true>},
    {"flat_load_dword flat_load_dwordx2", transfer<FLAT, false>},
    {"flat_store_dword flat_store_dwordx2", transfer<FLAT, true>},
    {"global_load_dword global_load_dwordx2 global_load_dwordx4", transfer<GLOBAL, false>},
    {"global_load_ushort", transfer<GLOBAL, false, 2>},
};

static Operation operation_named(std::string name)
{
    if (name.ends_with("_e32") || name.ends_with("_e64"))
        name.resize(name.size() - 4);
    for (auto &each : OPERATIONS)
        for (const char *at = each.names; (at = strstr(at, name.c_str())); at++)
            if ((at == each.names || at[-1] == ' ') && at[name.size()] <= ' ')
                return each.operation;
    return nullptr;
}
