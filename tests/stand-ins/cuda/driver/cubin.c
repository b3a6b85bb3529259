/* Finds a cubin's functions, their needs and its constants. */
#include <elf.h>
#include <string.h>

#include "driver.h"

enum { IS_ENTRY = 0x10, HAS_PAYLOAD = 4, PARAMETER = 0x17, REGISTER_COUNT = 0x2f };

#define HEADER(module) ((Elf64_Ehdr *)(module)->image)
#define SECTIONS(module) ((Elf64_Shdr *)((module)->image + HEADER(module)->e_shoff))

static Elf64_Shdr *section_named(struct module *module, const char *prefix, const char *rest)
{
    Elf64_Shdr *sections = SECTIONS(module);
    for (Elf64_Shdr *section = sections; section < sections + HEADER(module)->e_shnum; section++) {
        const char *name = module->image + sections[HEADER(module)->e_shstrndx].sh_offset + section->sh_name;
        if (!strncmp(name, prefix, strlen(prefix)) && !strcmp(name + strlen(prefix), rest))
            return section;
    }
    return NULL;
}

static uint64_t place(struct module *module, Elf64_Shdr *section, enum use use)
{
    uint64_t address = reserve(section->sh_size, use);
    memcpy(in_global(address, section->sh_size), module->image + section->sh_offset, section->sh_size);
    return address;
}

static void read_attributes(struct function *function, Elf64_Shdr *section)
{
    struct { uint8_t format, attribute; uint16_t bytes; uint32_t words[]; } *record;
    for (size_t at = 0; section && at < section->sh_size; at += 4 + (record->format == HAS_PAYLOAD ? record->bytes : 0)) {
        record = (void *)(function->module->image + section->sh_offset + at);
        if (record->attribute == REGISTER_COUNT && record->words[0] == function->symbol)
            function->registers = record->words[1];
        if (record->attribute != PARAMETER || (uint16_t)record->words[1] >= COUNT(function->parameters))
            continue;
        unsigned ordinal = (uint16_t)record->words[1], offset = record->words[1] >> 16, bytes = record->words[2] >> 18;
        function->parameters[ordinal].offset = offset, function->parameters[ordinal].bytes = bytes;
        function->parameter_count++;
        if (offset + bytes > function->parameter_bytes)
            function->parameter_bytes = offset + bytes;
    }
}

static void add_function(struct module *module, Elf64_Sym *symbol, unsigned index, const char *name)
{
    struct function *function = module->functions + module->function_count++;
    Elf64_Shdr *code = SECTIONS(module) + symbol->st_shndx, *shared = section_named(module, ".nv.shared.", name);
    *function = (struct function){
        module, name, symbol->st_shndx, index, .shared_bytes = shared ? shared->sh_size : 0,
        .address = place(module, code, CODE), .bytes = code->sh_size, .is_kernel = symbol->st_other & IS_ENTRY,
    };
    read_attributes(function, section_named(module, ".nv.info", ""));
    read_attributes(function, section_named(module, ".nv.info.", name));
}

bool read_cubin(struct module *module, const char *image)
{
    const Elf64_Ehdr *header = (const void *)image;
    if (memcmp(image, ELFMAG, SELFMAG) || header->e_machine != EM_CUDA)
        return false;
    size_t sections_end = header->e_shoff + header->e_shnum * header->e_shentsize;
    size_t segments_end = header->e_phoff + header->e_phnum * header->e_phentsize;
    module->image_bytes = sections_end > segments_end ? sections_end : segments_end;
    if (module->image_bytes > sizeof module->image)
        return false;
    memcpy(module->image, image, module->image_bytes);

    Elf64_Shdr *table = section_named(module, ".symtab", ""), *constants = section_named(module, ".nv.constant3", "");
    Elf64_Sym *symbols = (void *)(module->image + table->sh_offset);
    const char *names = module->image + SECTIONS(module)[table->sh_link].sh_offset;
    for (unsigned index = 0; index < table->sh_size / sizeof *symbols; index++)
        if (ELF64_ST_TYPE(symbols[index].st_info) == STT_FUNC && module->function_count < COUNT(module->functions))
            add_function(module, symbols + index, index, names + symbols[index].st_name);
    if (constants) {
        module->constants = (struct region){place(module, constants, CONSTANTS), constants->sh_size};
        module->constants_section = constants - SECTIONS(module);
    }
    decode(module);
    return true;
}
