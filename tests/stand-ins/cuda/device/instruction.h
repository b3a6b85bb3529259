/* The instructions that `nvcc -G -arch=sm_90` makes of the tests' kernels. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { INSTRUCTION_BYTES = 16, RZ = 255, PT = 7 };

enum operation {
    NOP, MOV, SEL, S2R, R2UR, LDC, LDC_64, LD, ST,
    IADD3, IADD3_X, IMAD, IMAD_HI, IABS, LEA, LOP3, PLOP3, ISETP, SHF_L, SHF_L_HI, SHF_R_HI,
    FADD, FMUL, RCP, I2F_UP, F2I,
    /* From here on, the lanes do not simply go on to the next instruction. */
    BRA, CALL, RET, EXIT, TRAP, BSSY, BSYNC, WARPSYNC, BAR,
};

enum special { TID_X, TID_Y, TID_Z, CTAID_X, CTAID_Y, CTAID_Z, CGA_CTA_ID, SWINHI, LMEMHIOFF };

/* The outcomes for which a comparison holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNSIGNED = 8 };

struct operand {
    /* An address, in a constant bank or generic, is the register `index` plus `value`. */
    enum { IMMEDIATE, REGISTER, UNIFORM, PREDICATE, ADDRESS } kind;
    uint8_t index, bank;
    bool is_negated;
    uint64_t value;
};

struct instruction {
    enum operation operation;
    unsigned comparison;
    struct operand guard, operands[7];
};
