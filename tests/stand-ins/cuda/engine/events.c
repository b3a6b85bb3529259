/* The queues of events, and the images and grids that they speak of. */
#include <string.h>

#include "engine.h"

static CUDBGResult setNotifyNewEventCallback31(CUDBGNotifyNewEventCallback31 callback, void *data)
{
    ENTER(ANY_TIME);
    client.callback = NULL, client.old_callback = callback, client.data = data;
    gpu_ring();
    return CUDBG_SUCCESS;
}

static CUDBGResult setNotifyNewEventCallback(CUDBGNotifyNewEventCallback callback, void *data)
{
    ENTER(ANY_TIME);
    client.callback = callback, client.old_callback = NULL, client.data = data;
    gpu_ring();
    return CUDBG_SUCCESS;
}

static bool take(struct queue *queue, CUDBGEvent *event)
{
    if (queue->read == LOAD(queue->posted))
        return false;
    *event = queue->events[queue->read % COUNT(queue->events)];
    STORE(queue->read, queue->read + 1);
    return true;
}

static CUDBGResult getNextEvent(CUDBGEventQueueType type, CUDBGEvent *event)
{
    ENTER(INITIALIZED);
    struct session *session = &gpu->session;
    DEMAND(event && type <= CUDBG_EVENT_QUEUE_TYPE_ASYNC, INVALID_ARGS, "there is no such queue, or no room");
    event->kind = CUDBG_EVENT_INVALID;
    bool has_one = type == CUDBG_EVENT_QUEUE_TYPE_ASYNC
        ? take(&session->asynchronous, event)
        : take(&session->from_program, event) || take(&session->from_device, event);
    EXPECT(has_one, NO_EVENT_AVAILABLE, "the queue is empty");
    /* By the manual, an attach ends with the devices suspended. */
    if (event->kind == CUDBG_EVENT_ATTACH_COMPLETE)
        suspend();
    return CUDBG_SUCCESS;
}

static CUDBGResult acknowledgeSyncEvents(void)
{
    ENTER(INITIALIZED);
    PUBLISH(gpu->session.from_program.acknowledged, gpu->session.from_program.read);
    return CUDBG_SUCCESS;
}

static CUDBGResult setKernelLaunchNotificationMode(CUDBGKernelLaunchNotifyMode mode)
{
    ENTER(INITIALIZED);
    DEMAND(mode <= CUDBG_KNL_LAUNCH_NOTIFY_DEFER, INVALID_ARGS, "there is no such mode");
    STORE(gpu->session.announces_launches, mode == CUDBG_KNL_LAUNCH_NOTIFY_EVENT);
    return CUDBG_SUCCESS;
}

static struct module *module_of(uint64_t handle)
{
    for (unsigned index = 0; index < LOAD(gpu->module_count); index++)
        if (handle == (uint64_t)(gpu->modules + index))
            return gpu->modules + index;
    return NULL;
}

static CUDBGResult getElfImageByHandle(uint32_t dev, uint64_t handle, CUDBGElfImageType type, void *image, uint64_t bytes)
{
    ENTER(DEVICE, dev);
    struct module *module = module_of(handle);
    DEMAND(module && image && bytes >= module->image_bytes, INVALID_ARGS, "there is no such image, or no room for it");
    char *relocated = type == CUDBG_ELF_IMAGE_TYPE_RELOCATED ? relocated_image(module) : NULL;
    memcpy(image, relocated ?: module->image, module->image_bytes);
    free(relocated);
    return CUDBG_SUCCESS;
}

static CUDBGResult getLoadedFunctionInfo(uint32_t dev, uint64_t handle, CUDBGLoadedFunctionInfo *info, uint32_t first, uint32_t count)
{
    ENTER(DEVICE, dev);
    struct module *module = module_of(handle);
    DEMAND(module && info && (uint64_t)first + count <= LOAD(module->loaded_count), INVALID_ARGS, "there are no such functions");
    memcpy(info, module->loaded + first, count * sizeof *info);
    return CUDBG_SUCCESS;
}

static struct grid *grid_of(uint64_t id)
{
    struct grid *grid = gpu->grids + (id - 1) % QUEUED_GRIDS;
    return id && grid->id == id ? grid : NULL;
}

static CUDBGResult getGridInfo(uint32_t dev, uint64_t id, CUDBGGridInfo *info)
{
    ENTER(DEVICE, dev);
    struct grid *grid = grid_of(id);
    EXPECT(grid, INVALID_GRID, "there is no such grid");
    struct function *function = grid->function;
    ANSWER(info, (CUDBGGridInfo){0, id, grid->host_thread, CONTEXT, (uint64_t)function->module, (uint64_t)function,
        function->address, grid->blocks, grid->threads, CUDBG_KNL_TYPE_APPLICATION, 0, CUDBG_KNL_ORIGIN_CPU});
}

static CUDBGResult getGridStatus(uint32_t dev, uint64_t id, CUDBGGridStatus *status)
{
    ENTER(DEVICE, dev);
    ANSWER(status, id && id <= gpu->finished                        ? CUDBG_GRID_STATUS_TERMINATED
                   : !grid_of(id)                                   ? CUDBG_GRID_STATUS_INVALID
                   : id == gpu->finished + 1 && gpu->blocks_started ? CUDBG_GRID_STATUS_ACTIVE
                                                                    : CUDBG_GRID_STATUS_PENDING);
}

static CUDBGResult getConstBankAddress(uint32_t dev, uint64_t id, uint32_t bank, uint64_t *address, uint32_t *bytes)
{
    ENTER(DEVICE, dev);
    EXPECT(grid_of(id), INVALID_GRID, "there is no such grid");
    struct region region = bank_of(grid_of(id), bank);
    EXPECT(region.bytes, MISSING_DATA, "the grid has no such bank");
    DEMAND(bytes, INVALID_ARGS, "a pointer is null");
    *bytes = region.bytes;
    ANSWER(address, region.address);
}

void add_events(struct CUDBGAPI_st *api)
{
    SLOT(setNotifyNewEventCallback31), SLOT(setNotifyNewEventCallback), SLOT(getNextEvent), SLOT(acknowledgeSyncEvents);
    SLOT(setKernelLaunchNotificationMode), SLOT(getElfImageByHandle), SLOT(getLoadedFunctionInfo);
    SLOT(getGridInfo), SLOT(getGridStatus), SLOT(getConstBankAddress);
}
