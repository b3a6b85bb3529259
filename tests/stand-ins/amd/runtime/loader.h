/* Loads code objects into device memory, and lists them for a debugger as the dynamic linker does. */
#include <elf.h>
#include <link.h>

struct module {
    const char *image;
    struct link_map entry;
};

EXPORT void _loader_debug_state(void)
{
    __asm__ volatile("nop");
}

struct r_debug _amdgpu_r_debug = {.r_version = 10, .r_brk = (ElfW(Addr))_loader_debug_state};

static char *make_uri(const char *image)
{
    enum { OFFSET = 8192 };
    const Elf64_Ehdr *header = (void *)image;
    size_t bytes = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    char *uri = malloc(8192), path[4096];
    if (!setting("file_uri")) {
        sprintf(uri, "memory://%d#offset=%p&size=%zu", getpid(), image, bytes);
        return uri;
    }
    gpu_path(path, "code objects");
    FILE *file = fopen(path, "we");
    if (!file || fseek(file, OFFSET, SEEK_SET) || !fwrite(image, bytes, 1, file) || fclose(file))
        perror(path), abort();
    gpu_path(path, "code%20objects");
    sprintf(uri, "file://%s#offset=%d&size=%zu", path, OFFSET, bytes);
    return uri;
}

static void load(struct module *module)
{
    const Elf64_Ehdr *header = (void *)module->image;
    const Elf64_Phdr *first = (void *)(module->image + header->e_phoff), *end = first + header->e_phnum;
    size_t bytes = 0;
    if (module->entry.l_addr)
        return;
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            bytes = segment->p_vaddr + segment->p_memsz;
    char *base = take_from_heap(bytes);
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            memcpy(base + segment->p_vaddr, module->image + segment->p_offset, segment->p_filesz);
    GPU->load_address = (uint64_t)base;

    _amdgpu_r_debug.r_state = RT_ADD;
    _loader_debug_state();
    module->entry = (struct link_map){(ElfW(Addr))base, make_uri(module->image), .l_next = _amdgpu_r_debug.r_map};
    _amdgpu_r_debug.r_map = &module->entry;
    _amdgpu_r_debug.r_state = RT_CONSISTENT;
    _loader_debug_state();
}
