// Relocates a cubin as the driver does for a debugger: sections, symbols and all that is not code.
#pragma once
#include <elf.h>
#include <stdint.h>
#include <string.h>

static inline Elf64_Shdr *cubin_sections(void *cubin)
{
    return (Elf64_Shdr *)((char *)cubin + ((Elf64_Ehdr *)cubin)->e_shoff);
}

static inline unsigned cubin_section_count(void *cubin)
{
    return ((Elf64_Ehdr *)cubin)->e_shnum;
}

static inline const char *cubin_section_name(void *cubin, unsigned index)
{
    Elf64_Shdr *sections = cubin_sections(cubin);
    return (char *)cubin + sections[((Elf64_Ehdr *)cubin)->e_shstrndx].sh_offset + sections[index].sh_name;
}

static inline void cubin_apply(void *cubin, const Elf64_Shdr *list, unsigned placed)
{
    enum { R_CUDA_32 = 1, R_CUDA_64, R_CUDA_G32, R_CUDA_G64 };
    char *bytes = (char *)cubin;
    Elf64_Shdr *sections = cubin_sections(cubin), *target = &sections[list->sh_info];
    Elf64_Sym *symbols = (Elf64_Sym *)(bytes + sections[list->sh_link].sh_offset);
    for (uint64_t at = 0; at < list->sh_size && !(target->sh_flags & SHF_EXECINSTR); at += list->sh_entsize) {
        Elf64_Rela *entry = (Elf64_Rela *)(bytes + list->sh_offset + at);
        Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        unsigned type = ELF64_R_TYPE(entry->r_info), size = type == R_CUDA_32 || type == R_CUDA_G32 ? 4 : 8;
        if (symbol->st_shndx != placed || type < R_CUDA_32 || type > R_CUDA_G64)
            continue;
        uint64_t value = 0;
        if (list->sh_type == SHT_RELA)
            value = entry->r_addend;
        else
            memcpy(&value, bytes + target->sh_offset + entry->r_offset, size);
        value += symbol->st_value;
        memcpy(bytes + target->sh_offset + entry->r_offset, &value, size);
    }
}

// Gives one section its address, once. With lazy loading, a function's gets it only when it is needed.
static inline void cubin_place(void *cubin, unsigned index, uint64_t address)
{
    Elf64_Shdr *sections = cubin_sections(cubin), *end = sections + cubin_section_count(cubin);
    sections[index].sh_addr = address;
    for (Elf64_Shdr *table = sections; table < end; table++) {
        Elf64_Sym *symbols = (Elf64_Sym *)((char *)cubin + table->sh_offset);
        for (uint64_t at = 0; table->sh_type == SHT_SYMTAB && at < table->sh_size / sizeof *symbols; at++)
            if (symbols[at].st_shndx == index)
                symbols[at].st_value += address;
    }
    for (Elf64_Shdr *list = sections; list < end; list++)
        if (list->sh_type == SHT_REL || list->sh_type == SHT_RELA)
            cubin_apply(cubin, list, index);
}

// `addresses` has one for each section; 0 leaves it as it is. Code, `.nv.global*` and `.nv.constant3`
// want addresses in global memory, and shared memory none.
static inline void cubin_relocate(void *cubin, const uint64_t *addresses)
{
    for (unsigned index = 1; index < cubin_section_count(cubin); index++)
        if (addresses[index] && !cubin_sections(cubin)[index].sh_addr)
            cubin_place(cubin, index, addresses[index]);
}
