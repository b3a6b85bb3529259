/* Decodes machine code by looking its bytes up in llvm-objdump's listing of the code object. */
#pragma once
#include <cstdlib>
#include <string>
#include <unordered_map>

#include "../state.h"

struct Wave;
struct Instruction;
using Operation = void (*)(Wave &, const Instruction &);

struct Operand {
    enum { ABSENT, CONSTANT, SCALAR, VECTOR } kind;
    /* A register's number, or the constant. */
    int64_t value;
    unsigned words;
};

struct Instruction {
    std::string text;
    /* Null if the simulator does not know the instruction, or a part of it. */
    Operation operation;
    Operand operands[5];
    unsigned bytes;
    int offset;
    bool takes_high_word[2];
};

static Operation operation_named(std::string name);

static bool parse_operand(const char *text, Operand &operand)
{
    static const struct { const char *name; Operand operand; } named[] = {
        {"vcc", {Operand::SCALAR, VCC, 2}}, {"vcc_lo", {Operand::SCALAR, VCC, 1}},
        {"exec", {Operand::SCALAR, EXEC, 2}}, {"exec_lo", {Operand::SCALAR, EXEC, 1}},
        {"flat_scratch_lo", {Operand::SCALAR, FLAT_SCRATCH, 1}}, {"hwreg(HW_REG_FLAT_SCR_LO)", {Operand::SCALAR, FLAT_SCRATCH, 1}},
        {"flat_scratch_hi", {Operand::SCALAR, FLAT_SCRATCH + 1, 1}}, {"hwreg(HW_REG_FLAT_SCR_HI)", {Operand::SCALAR, FLAT_SCRATCH + 1, 1}},
        {"hwreg(HW_REG_SH_MEM_BASES", {Operand::CONSTANT, LOCAL_APERTURE << 16 | PRIVATE_APERTURE}},
        {"m0", {Operand::SCALAR, M0, 1}}, {"off", {}}, {"null", {}},
    };
    for (auto &each : named)
        if (!strcmp(text, each.name))
            return operand = each.operand, true;
    char bank, *end;
    unsigned first, last;
    int fields = sscanf(text, "%c[%u:%u]", &bank, &first, &last);
    if (strchr("sva", bank) && (fields == 3 || sscanf(text + 1, "%u", &first) == 1)) {
        unsigned words = fields == 3 ? last - first + 1 : 1;
        operand = {bank == 's' ? Operand::SCALAR : Operand::VECTOR, first + (bank == 'a') * FIRST_ACCUMULATOR, words};
        return true;
    }
    text += strncmp(text, "lit(", 4) ? 0 : 4;
    operand = {Operand::CONSTANT, strtoll(text, &end, 0)};
    if (*end == '.')
        operand.value = __builtin_bit_cast(uint32_t, strtof(text, &end));
    return end > text && (!*end || *end == ')');
}

/* There are no caches, and an operand shows whether it is enabled. */
static bool is_of_no_account(std::string modifier)
{
    return modifier == "glc" || modifier == "dlc" || modifier == "slc" || modifier == "offen";
}

static Instruction parse_instruction(char *text)
{
    Instruction parsed = {text};
    char *name = strtok(text, " ");
    parsed.operation = operation_named(name);
    if (!strncmp(name, "s_waitcnt", 9))
        return parsed;
    unsigned count = 0;
    while (char *word = strtok(nullptr, " ")) {
        if (word[strlen(word) - 1] == ',')
            word[strlen(word) - 1] = 0;
        int low, high;
        if (sscanf(word, "op_sel:[%d,%d]", &low, &high) == 2)
            parsed.takes_high_word[0] = low, parsed.takes_high_word[1] = high;
        else if (sscanf(word, "offset:%i", &parsed.offset) == 1 || is_of_no_account(word))
            continue;
        else if (count == 5 || !parse_operand(word, parsed.operands[count++]))
            parsed.operation = nullptr;
    }
    return parsed;
}

struct Listing {
    std::unordered_map<std::string, Instruction> by_bytes;
    /* Where the first instruction of each line of the kernels' source is. */
    std::unordered_map<unsigned, uint64_t> line_starts;

    Listing()
    {
        char line[4096];
        gpu_path(line, "listing");
        FILE *file = fopen(line, "re");
        for (unsigned source_line = 0; fgets(line, sizeof line, file);) {
            char *comment = strstr(line, "// "), *place = strstr(line, ".cu:");
            if (line[0] == ';')
                source_line = place ? atoi(place + 4) : 0;
            if (line[0] != '\t' || !comment)
                continue;
            uint64_t address;
            uint32_t words[3];
            unsigned bytes = 4 * (sscanf(comment, "// %lx: %x %x %x", &address, words, words + 1, words + 2) - 1);
            line_starts.emplace(source_line, address);
            auto [entry, is_new] = by_bytes.try_emplace(std::string((char *)words, bytes));
            *comment = 0;
            if (is_new)
                entry->second = parse_instruction(line + 1), entry->second.bytes = bytes;
        }
        fclose(file);
    }

    const Instruction *decode(const void *code) const
    {
        for (unsigned bytes = 4; bytes <= sizeof(struct code); bytes += 4)
            if (auto found = by_bytes.find(std::string((const char *)code, bytes)); found != by_bytes.end())
                return &found->second;
        return nullptr;
    }
};
