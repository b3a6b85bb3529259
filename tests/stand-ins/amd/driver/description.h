/* What the driver tells of the GPU and its one queue, in the kernel's own structures. */
#pragma once
#include "kfd_ioctl.h"
#include "kfd_sysfs.h"
#include "save_area.h"

enum { DRIVER_MAJOR = 1, DRIVER_MINOR = 14, QUEUE_ID = 5 };

static inline struct kfd_runtime_info describe_runtime(void)
{
    bool is_enabled = LOAD(GPU->runtime.is_enabled);
    return (struct kfd_runtime_info){GPU->runtime.r_debug, is_enabled, is_enabled && GPU->runtime.identifies_waves};
}

static inline struct kfd_dbg_device_info_entry describe_device(void)
{
    enum { LOWEST_WATCHED_BIT = 6, HIGHEST_WATCHED_BIT = 29 };
    uint64_t local = (uint64_t)LOCAL_APERTURE << APERTURE_SHIFT, private = (uint64_t)PRIVATE_APERTURE << APERTURE_SHIFT;
    return (struct kfd_dbg_device_info_entry){
        .lds_base = local, .lds_limit = local + UINT32_MAX, .scratch_base = private, .scratch_limit = private + UINT32_MAX,
        .gpu_id = OS_AGENT, .vendor_id = 0x1002, .device_id = 0x740f, .gfx_target_version = 90010,
        .simd_count = 4, .max_waves_per_simd = WAVES / 4, .array_count = 1, .simd_arrays_per_engine = 1, .num_xcc = 1,
        .capability = HSA_CAP_WATCH_POINTS_SUPPORTED | __builtin_ctz(WATCHES) << HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
            | HSA_CAP_TRAP_DEBUG_SUPPORT | HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
            | HSA_CAP_TRAP_DEBUG_PRECISE_MEMORY_OPERATIONS_SUPPORTED,
        .debug_prop = LOWEST_WATCHED_BIT | HIGHEST_WATCHED_BIT << HSA_DBG_WATCH_ADDR_MASK_HI_BIT_SHIFT,
    };
}

static inline struct kfd_queue_snapshot_entry describe_queue(void)
{
    return (struct kfd_queue_snapshot_entry){
        .ring_base_address = (uint64_t)GPU->memory.packets, .ring_size = sizeof GPU->memory.packets,
        .write_pointer_address = (uint64_t)&SAVED->queue.write_dispatch_id,
        .read_pointer_address = (uint64_t)&SAVED->queue.read_dispatch_id,
        .ctx_save_restore_address = (uint64_t)SAVED, .ctx_save_restore_area_size = sizeof GPU->memory.saved_as_hardware,
        .queue_id = QUEUE_ID, .gpu_id = OS_AGENT, .queue_type = KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
    };
}
