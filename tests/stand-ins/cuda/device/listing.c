/* Reads `kernels.sass`, the output of `nvdisasm -c` for each cubin. What it does not know ends the program. */
#include <stdio.h>
#include <string.h>

#include "device.h"

static const struct { const char *name; enum operation operation; } mnemonics[] = {
    {"NOP", NOP}, {"YIELD", NOP}, {"MEMBAR.SC.VC", NOP}, {"ERRBAR", NOP}, {"CGAERRBAR", NOP},
    {"MOV", MOV}, {"SEL", SEL}, {"S2R", S2R}, {"R2UR", R2UR},
    {"LDC", LDC}, {"LDC.64", LDC_64},
    {"LD.E", LD}, {"LD.E.STRONG.SYS", LD}, {"ST.E", ST}, {"ST.E.STRONG.SYS", ST},
    {"IADD3", IADD3}, {"IADD3.X", IADD3_X}, {"IMAD", IMAD}, {"IMAD.U32", IMAD}, {"IMAD.HI.U32", IMAD_HI},
    {"IABS", IABS}, {"LEA", LEA}, {"LOP3.LUT", LOP3}, {"PLOP3.LUT", PLOP3},
    {"SHF.L.U32", SHF_L}, {"SHF.L.U64.HI", SHF_L_HI}, {"SHF.R.S32.HI", SHF_R_HI},
    {"FADD", FADD}, {"FMUL", FMUL}, {"MUFU.RCP", RCP}, {"I2F.U32.RP", I2F_UP}, {"F2I.FTZ.U32.TRUNC.NTZ", F2I},
    {"BRA", BRA}, {"CALL.ABS.NOINC", CALL}, {"RET.ABS.NODEC", RET}, {"EXIT", EXIT}, {"BPT.TRAP", TRAP},
    {"BSSY", BSSY}, {"BSYNC", BSYNC}, {"WARPSYNC.ALL", WARPSYNC}, {"BAR.SYNC.DEFER_BLOCKING", BAR},
};
static const char *const comparisons[] = {"F", "LT", "EQ", "LE", "GT", "NE", "GE"};
static const char *const specials[] = {
    "SR_TID.X", "SR_TID.Y", "SR_TID.Z", "SR_CTAID.X", "SR_CTAID.Y", "SR_CTAID.Z",
    "SR_CgaCtaId", "SR_SWINHI", "SR_LMEMHIOFF",
};

static struct { char name[64]; uint64_t address; } labels[1024];
static size_t label_count;

__attribute__((noreturn)) static void unknown(const char *what, const char *text)
{
    gpu_note("failure", "unknown %s: %s", what, text);
    fprintf(stderr, "the simulated GPU does not know this %s: %s\n", what, text);
    abort();
}

static uint64_t label(const char *name)
{
    for (size_t index = 0; index < label_count; index++)
        if (!strcmp(labels[index].name, name))
            return labels[index].address;
    unknown("label", name);
}

/* Whether the format takes all of the text. */
#define IS(format, ...) (end = 0, sscanf(text, format "%n", __VA_ARGS__, &end), end && !text[end])

static struct operand parse_operand(const char *text)
{
    struct operand it = {.is_negated = *text == '!' || *text == '-'};
    char name[64];
    int end;
    text += it.is_negated;
    for (size_t index = 0; index < COUNT(specials); index++)
        if (!strcmp(text, specials[index]))
            return (struct operand){.value = index};
    if (!strcmp(text, "PT") || IS("P%hhu", &it.index))
        it.kind = PREDICATE, it.index = text[1] == 'T' ? PT : it.index;
    else if (IS("R%hhu", &it.index))
        it.kind = REGISTER;
    else if (IS("UR%hhu", &it.index))
        it.kind = UNIFORM;
    else if (IS("c[%hhx][R%hhu+%lx]", &it.bank, &it.index, &it.value) || IS("desc[UR%*u][R%hhu.64]", &it.index))
        it.kind = ADDRESS;
    else if (IS("c[%hhx][RZ]", &it.bank) || IS("c[%hhx][0x%lx]", &it.bank, &it.value))
        it.kind = ADDRESS, it.index = RZ;
    else if (IS("`(%63[^)])", name) || IS("32@lo((%*s + %63[^@]@srel))", name))
        it.value = label(name);
    else if (IS("32@hi((%*s + %63[^@]@srel))", name))
        it.value = label(name) >> 32;
    else if (IS("R%hhu 0x0", &it.index))
        it.kind = REGISTER;
    else if (strcmp(text, "RZ") && !IS("0x%lx", &it.value) && !IS("B%lu", &it.value))
        unknown("operand", text);
    return it;
}

static void parse_mnemonic(struct instruction *instruction, const char *text)
{
    char name[3];
    int end;
    for (size_t index = 0; index < COUNT(mnemonics); index++)
        if (!strcmp(text, mnemonics[index].name)) {
            instruction->operation = mnemonics[index].operation;
            return;
        }
    bool is_unsigned = IS("ISETP.%2s.U32.AND", name);
    if (is_unsigned || IS("ISETP.%2s.AND", name))
        for (size_t index = 0; index < COUNT(comparisons); index++)
            if (!strcmp(name, comparisons[index])) {
                instruction->operation = ISETP;
                instruction->comparison = index | (is_unsigned ? UNSIGNED : 0);
                return;
            }
    unknown("instruction", text);
}

static void parse(struct instruction *instruction, char *text)
{
    char *rest, *word = strtok_r(text, " ", &rest);
    instruction->guard = parse_operand(*word == '@' ? word + 1 : "PT");
    parse_mnemonic(instruction, *word == '@' ? strtok_r(NULL, " ", &rest) : word);
    for (size_t index = 0; (word = strtok_r(NULL, ",", &rest)); index++) {
        word += strspn(word, " ");
        for (char *end = strchr(word, 0); end > word && end[-1] == ' ';)
            *--end = 0;
        if (index == COUNT(instruction->operands))
            unknown("operand", word);
        if (*word)
            instruction->operands[index] = parse_operand(word);
    }
}

static struct function *function_named(struct module *module, const char *name)
{
    for (unsigned index = 0; index < module->function_count; index++)
        if (!strcmp(module->functions[index].name, name))
            return module->functions + index;
    return NULL;
}

/* Returns the bytes of code that the listing has. */
static uint64_t read_listing(FILE *file, struct module *module, bool has_labels)
{
    struct function *function = NULL;
    uint64_t offset = 0, total = 0;
    char line[512], text[256], colon;
    rewind(file);
    while (fgets(line, sizeof line, file))
        if (sscanf(line, " .section .text.%255[^,]", text) == 1) {
            function = function_named(module, text);
            offset = 0;
        } else if (function && sscanf(line, " /*%*x*/ %255[^;]", text) == 1) {
            if (offset >= function->bytes)
                unknown("cubin", "it is not the one of the listing");
            if (has_labels)
                parse(function->code + offset / INSTRUCTION_BYTES, text);
            offset += INSTRUCTION_BYTES, total += INSTRUCTION_BYTES;
        } else if (function && !has_labels && label_count < COUNT(labels)) {
            if (sscanf(line, "%63[^: \t\n]%c", labels[label_count].name, &colon) == 2 && colon == ':')
                labels[label_count++].address = function->address + offset;
        }
    return total;
}

void decode(struct module *module)
{
    char path[4096];
    gpu_path(path, "kernels.sass");
    FILE *file = fopen(path, "re");
    if (!file)
        unknown("file", path);
    uint64_t bytes = 0;
    for (unsigned index = 0; index < module->function_count; index++) {
        module->functions[index].code = module->code + bytes / INSTRUCTION_BYTES;
        bytes += module->functions[index].bytes;
    }
    label_count = 0;
    if (bytes > COUNT(module->code) * INSTRUCTION_BYTES || read_listing(file, module, false) != bytes)
        unknown("cubin", "it is too large, or not the one of the listing");
    read_listing(file, module, true);
    fclose(file);
}
