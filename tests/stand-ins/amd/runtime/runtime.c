/* A libamdhip64 whose module launches run on the simulated GPU. The rest is the plain stand-in's. */
#define hipModuleLoadData plain_load_data
#define hipModuleGetFunction plain_get_function
#define hipModuleLaunchKernel plain_launch
#define hipMalloc plain_allocate
#define hipFree plain_free
#define hipMemcpyHtoD plain_upload
#define hipMemcpyDtoH plain_download
#define hipStreamQuery plain_query
#define hipStreamSynchronize plain_synchronise
#include "../../hip.c"
#undef hipModuleLoadData
#undef hipModuleGetFunction
#undef hipModuleLaunchKernel
#undef hipMalloc
#undef hipFree
#undef hipMemcpyHtoD
#undef hipMemcpyDtoH
#undef hipStreamQuery
#undef hipStreamSynchronize

#include <pthread.h>
#include <signal.h>

#include "../state.h"

enum { NOT_FOUND = 500, MOST_ITEMS = 1024 };

static size_t heap_used;

static char *take_from_heap(size_t bytes)
{
    if (bytes > sizeof GPU->memory.heap - heap_used)
        return NULL;
    char *start = GPU->memory.heap + heap_used;
    heap_used += (bytes + 4095) & ~4095ul;
    return start;
}

#include "core.h"
#include "loader.h"
#include "metadata.h"

struct kernel {
    struct function function;
    struct module *module;
    uint64_t descriptor;
    struct parameters parameters;
};

/* A debugger may attach before the runtime starts. */
__attribute__((constructor)) static void plug_in(void)
{
    gpu_create(sizeof *GPU);
    GPU->save.machine = setting("gfx1030") ? GFX1030 : GFX90A;
    gpu_start(run_device);
}

static void *end_program_on_exception(void *unused)
{
    GPU_WAIT_UNTIL(LOAD(GPU->exceptions));
    fprintf(stderr, "Queue aborting with exceptions %#x\n", GPU->exceptions);
    if (setting("write_core"))
        write_core();
    abort();
}

EXPORT int hipInit(unsigned flags)
{
    const char *debug = getenv("HSA_ENABLE_DEBUG");
    pthread_t handler;
    if (GPU->runtime.is_enabled)
        return 0;
    GPU->runtime.r_debug = (uint64_t)&_amdgpu_r_debug;
    GPU->runtime.identifies_waves = debug && !strcmp(debug, "1");
    STORE(GPU->runtime.is_enabled, true);
    __atomic_add_fetch(&GPU->interrupts, 1, __ATOMIC_SEQ_CST);
    gpu_ring();
    GPU_WAIT_UNTIL(!LOAD(GPU->debugging.debugger) || LOAD(GPU->is_runtime_acknowledged));
    return pthread_create(&handler, NULL, end_program_on_exception, NULL);
}

EXPORT int hipModuleLoadData(struct module **out, const char *image)
{
    if (memcmp(image, ELFMAG, SELFMAG) || (((Elf64_Ehdr *)image)->e_flags & 0xff) != GPU->save.machine)
        return INVALID_VALUE;
    *out = calloc(1, sizeof **out);
    (*out)->image = image;
    if (!setting("lazy"))
        load(*out);
    return 0;
}

EXPORT int hipModuleGetFunction(struct kernel **out, struct module *module, const char *name)
{
    uint64_t descriptor = descriptor_offset(module->image, name);
    if (!descriptor)
        return NOT_FOUND;
    *out = malloc(sizeof **out);
    **out = (struct kernel){{.name = strdup(name)}, module, descriptor, parameters_of(module->image, name)};
    return 0;
}

EXPORT int hipMalloc(void **out, size_t bytes)
{
    for (int index = 0; index < MOST; index++)
        if (!allocations[index].base && (*out = take_from_heap(bytes))) {
            allocations[index] = (__typeof__(*allocations)){*out, bytes};
            return 0;
        }
    return OUT_OF_MEMORY;
}

static bool is_idle(void)
{
    return LOAD(GPU->save.read_index) == GPU->save.write_index;
}

/* There is one queue, which is the default stream's. */
EXPORT int hipStreamQuery(void *stream)
{
    return plain_query(stream) ?: waits_for(stream, NULL) && !is_idle() ? NOT_READY : 0;
}

EXPORT int hipStreamSynchronize(void *stream)
{
    GPU_WAIT_UNTIL(!waits_for(stream, NULL) || is_idle());
    return plain_synchronise(stream);
}

EXPORT int hipMemcpyHtoD(void *to, void *from, size_t bytes)
{
    GPU_WAIT_UNTIL(is_idle());
    return copy(to, from, bytes);
}

EXPORT int hipMemcpyDtoH(void *to, void *from, size_t bytes)
{
    GPU_WAIT_UNTIL(is_idle());
    return copy(to, from, bytes);
}

EXPORT int hipModuleLaunchKernel(struct kernel *kernel, unsigned groups_x, unsigned groups_y, unsigned groups_z,
    unsigned x, unsigned y, unsigned z, unsigned shared, void *stream, void **values, void **extra)
{
    /* A kernel dispatch, with the barrier bit and fences for the whole system. */
    enum { HEADER = 2 | 1 << 8 | 2 << 9 | 2 << 11 };
    if (!(x && y && z && groups_x && groups_y && groups_z) || (uint64_t)x * y * z > MOST_ITEMS || stream || extra)
        return INVALID_VALUE;
    load(kernel->module);
    uint64_t index = GPU->save.write_index;
    GPU_WAIT_UNTIL(index - LOAD(GPU->save.read_index) < PACKETS);
    char *arguments = memset(GPU->memory.arguments[index % PACKETS], 0, sizeof *GPU->memory.arguments);
    for (int each = 0; each < kernel->parameters.count; each++)
        memcpy(arguments + kernel->parameters.offsets[each], values[each], kernel->parameters.sizes[each]);
    struct descriptor *descriptor = (void *)(kernel->module->entry.l_addr + kernel->descriptor);
    GPU->memory.packets[index % PACKETS] = (struct packet){
        .header = HEADER,
        .dimensions = 3,
        .group = {x, y, z},
        .items = {groups_x * x, groups_y * y, groups_z * z},
        .private_bytes = descriptor->private_bytes,
        .local_bytes = descriptor->local_bytes + shared,
        .descriptor = (uint64_t)descriptor,
        .arguments = (uint64_t)arguments,
    };
    STORE(GPU->save.write_index, index + 1);
    gpu_ring();
    return 0;
}
