/* The synchronous events. Each holds its thread until the client has acknowledged it, or is gone. */
#include <unistd.h>

#include "driver.h"

bool is_debugged(void)
{
    return LOAD(cudbgIpcFlag) && LOAD(gpu->client) && !LOAD(gpu->session.is_detaching);
}

bool is_over(unsigned session)
{
    return !LOAD(gpu->client) || LOAD(gpu->session_count) != session;
}

void report(CUDBGEvent event)
{
    static pthread_mutex_t posting = PTHREAD_MUTEX_INITIALIZER;
    struct queue *queue = &gpu->session.from_program;
    unsigned session = LOAD(gpu->session_count);
    pthread_mutex_lock(&posting);
    unsigned count = LOAD(gpu->client) ? post(queue, event) : 0;
    pthread_mutex_unlock(&posting);
    GPU_WAIT_UNTIL(LOAD(queue->acknowledged) >= count || is_over(session));
}

/* All events about contexts have one layout. */
void report_context(CUDBGEventKind kind)
{
    report((CUDBGEvent){kind, .cases.contextCreate = {0, gettid(), CONTEXT}});
}

/* cuda-gdb passes the module for the handle of its image, so they are the same. */
void report_module(struct module *module)
{
    report((CUDBGEvent){CUDBG_EVENT_ELF_IMAGE_LOADED,
        .cases.elfImageLoaded = {0, CONTEXT, (uint64_t)module, module->image_bytes, (uint64_t)module}});
}

/* cuda-gdb takes the count for that of all functions so far. */
void report_functions(struct module *module)
{
    if (has_capability(CUDBG_DEBUGGER_CAPABILITY_LAZY_FUNCTION_LOADING))
        report((CUDBGEvent){CUDBG_EVENT_FUNCTIONS_LOADED,
            .cases.functionsLoaded = {0, module->loaded_count, CONTEXT, (uint64_t)module}});
}

void report_grid(struct grid *grid)
{
    struct function *function = grid->function;
    report((CUDBGEvent){CUDBG_EVENT_KERNEL_READY, .cases.kernelReady = {
        0, grid->host_thread, grid->id, CONTEXT, (uint64_t)function->module, (uint64_t)function, function->address,
        grid->blocks, grid->threads, CUDBG_KNL_TYPE_APPLICATION, 0, CUDBG_KNL_ORIGIN_CPU}});
}
