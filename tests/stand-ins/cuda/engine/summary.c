/* The state of the whole device in one buffer. The answer is always the full one. */
#include <string.h>

#include "engine.h"

enum {
    MASK_BYTES = 8,
    WARP_BYTES = sizeof(CUDBGWarpInfo) + 4 + 8 + LANES * sizeof(CUDBGLaneInfo),
    ALL_BYTES = sizeof(CUDBGDeviceInfo) + 2 * MASK_BYTES + SMS * (sizeof(CUDBGSMInfo) + WARPS * WARP_BYTES),
};

#define PUT(type, ...) (at = mempcpy(at, &(type){__VA_ARGS__}, sizeof(type)))

static CUDBGResult getDeviceInfoSizes(uint32_t dev, CUDBGDeviceInfoSizes *sizes)
{
    ENTER(DEVICE, dev);
    ANSWER(sizes, (CUDBGDeviceInfoSizes){
        ALL_BYTES, sizeof(CUDBGDeviceInfo), {MASK_BYTES, MASK_BYTES, MASK_BYTES}, sizeof(CUDBGSMInfo), {8},
        sizeof(CUDBGWarpInfo), {4, 0, 4, 8, 12, 12, 12, 4, 8}, sizeof(CUDBGLaneInfo)});
}

static char *put_warp(char *at, struct warp *warp)
{
    uint32_t flags = warp->exception ? 1 << CUDBG_WARP_ATTRIBUTE_EXCEPTION | 1 << CUDBG_WARP_ATTRIBUTE_ERRORPC : 0;
    PUT(CUDBGWarpInfo, warp->block->grid->id, warp->block->index, warp->lanes[0].thread, warp->valid, active_lanes(warp), flags);
    if (flags)
        PUT(uint32_t, warp->exception), PUT(uint64_t, warp->error_pc);
    EACH_BIT(index, warp->valid)
        PUT(CUDBGLaneInfo, warp->lanes[index].pc);
    return at;
}

static CUDBGResult getDeviceInfo(uint32_t dev, CUDBGDeviceInfoQueryType_t type, void *buffer, uint32_t room, uint32_t *bytes)
{
    ENTER(STOPPED, dev);
    DEMAND(buffer && room >= ALL_BYTES, INVALID_ARGS, "the buffer is smaller than getDeviceInfoSizes asks");
    uint64_t active = 0, faulted = 0;
    for (unsigned sm = 0; sm < SMS; sm++)
        active |= (valid_warps(sm) != 0) << sm, faulted |= (faulted_warps(sm) != 0) << sm;
    char *at = buffer;
    PUT(CUDBGDeviceInfo, CUDBG_RESPONSE_TYPE_FULL,
        1 << CUDBG_DEVICE_ATTRIBUTE_SM_ACTIVE_MASK | 1 << CUDBG_DEVICE_ATTRIBUTE_SM_EXCEPTION_MASK);
    PUT(uint64_t, active), PUT(uint64_t, faulted);
    EACH_BIT(sm, active) {
        PUT(CUDBGSMInfo, valid_warps(sm), broken_warps(sm));
        EACH_BIT(slot, valid_warps(sm))
            at = put_warp(at, &gpu->warps[sm][slot]);
    }
    ANSWER(bytes, at - (char *)buffer);
}

void add_summary(struct CUDBGAPI_st *api)
{
    SLOT(getDeviceInfoSizes), SLOT(getDeviceInfo);
}
