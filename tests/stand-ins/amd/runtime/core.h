/* Writes `gpucore` beside the library. As ROCr's, it has device memory alone: the list of code
 * objects is in the host's core.
 */
#include <elf.h>

#include "../driver/description.h"

enum { NT_AMDGPU_CORE_STATE = 33, ELFOSABI_HSA = 64 };

struct segments { int count; Elf64_Phdr headers[4 + 3 * WAVES]; };

static void add_memory(struct segments *segments, const void *start, size_t bytes)
{
    segments->headers[segments->count++] =
        (Elf64_Phdr){PT_LOAD, PF_R | PF_W, .p_vaddr = (uint64_t)start, .p_filesz = bytes, .p_memsz = bytes, .p_align = 1};
}

static void write_core(void)
{
    struct { Elf64_Nhdr header; char owner[8]; struct core_note body; } __attribute__((packed)) note = {
        {sizeof "AMDGPU", sizeof note.body, NT_AMDGPU_CORE_STATE},
        "AMDGPU",
        make_core_note(),
    };
    struct segments segments = {1, {{PT_NOTE, .p_filesz = sizeof note, .p_align = 4}}};
    if (setting("real_library")) {
        struct kfd_dbg_device_info_entry device = describe_device();
        struct kfd_queue_snapshot_entry queue = describe_queue();
        memcpy(&note.body.agent, &device, sizeof note.body.agent);
        memcpy(&note.body.queue, &queue, sizeof note.body.queue);
        save_waves();
        add_memory(&segments, SAVED, SAVED->waves_end);
    } else {
        add_memory(&segments, &GPU->save, sizeof GPU->save);
    }
    add_memory(&segments, &GPU->memory, GPU->memory.heap + heap_used - (char *)&GPU->memory);
    for (int slot = 0; slot < WAVES; slot++) {
        const struct context *wave = GPU->save.contexts + slot;
        bool is_local_saved = false;
        if (!wave->serial)
            continue;
        for (const struct context *other = GPU->save.contexts; other < wave; other++)
            is_local_saved |= other->serial && other->group_slot == wave->group_slot;
        if (!is_local_saved)
            add_memory(&segments, GPU->local[wave->group_slot], sizeof *GPU->local);
        add_memory(&segments, GPU->vectors[slot], sizeof *GPU->vectors);
        size_t private_bytes = GPU->memory.packets[wave->packet % PACKETS].private_bytes;
        add_memory(&segments, GPU->memory.scratch[slot], private_bytes * lanes_of(GPU->save.machine));
    }
    Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, ELFOSABI_HSA},
        ET_CORE, EM_AMDGPU, EV_CURRENT, .e_phoff = sizeof header, .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = segments.count};
    size_t offset = sizeof header + segments.count * sizeof(Elf64_Phdr);
    for (int index = 0; index < segments.count; offset += segments.headers[index++].p_filesz)
        segments.headers[index].p_offset = offset;

    char path[4096];
    gpu_path(path, "gpucore");
    FILE *file = fopen(path, "we");
    fwrite(&header, sizeof header, 1, file);
    fwrite(segments.headers, sizeof(Elf64_Phdr), segments.count, file);
    fwrite(&note, sizeof note, 1, file);
    for (int index = 1; index < segments.count; index++)
        fwrite((void *)segments.headers[index].p_vaddr, segments.headers[index].p_filesz, 1, file);
    if (ferror(file) || fclose(file))
        gpu_note("failure", "cannot write %s", path);
}
