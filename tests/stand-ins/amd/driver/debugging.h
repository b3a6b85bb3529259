/* AMDKFD_IOC_DBG_TRAP, after Linux 6.12. Each function returns what the ioctl would, with errors negative. */
#pragma once
#include <pthread.h>

#include "caller.h"
#include "description.h"

static struct {
    pid_t target, debugger;
    int pipe;
    pthread_t notifier;
    uint32_t interrupts_seen;
    bool is_runtime_known, is_queue_new;
} session;

static void *notify(void *unused)
{
    for (uint32_t told = session.interrupts_seen;; told = LOAD(GPU->interrupts), (void)!write(session.pipe, ".", 1)) {
        GPU_WAIT_UNTIL(LOAD(GPU->interrupts) != told || !LOAD(session.debugger));
        if (!LOAD(session.debugger))
            return NULL;
    }
}

static int copy_sized(uint64_t to, uint32_t *room, const void *from, uint32_t bytes)
{
    bool is_copied = copy_out(to, from, *room < bytes ? *room : bytes);
    *room = bytes;
    return is_copied ? 0 : -EFAULT;
}

static int enable(pid_t target, struct kfd_ioctl_dbg_trap_enable_args *call)
{
    if (session.debugger || setting("in_use"))
        return -EALREADY;
    if (!gpu_open(target))
        return -ESRCH;
    gpu_lock();
    /* The device would look for the debugger in its own PID namespace. We watch for its end. */
    STORE(GPU->debugging.debugger, 1);
    uint32_t interrupts = LOAD(GPU->interrupts);
    struct kfd_runtime_info runtime = describe_runtime();
    STORE(GPU->is_runtime_acknowledged, runtime.runtime_state);
    gpu_unlock();
    session = (__typeof__(session)){target, caller, descriptor_of(caller, call->dbg_fd), 0, interrupts, runtime.runtime_state, true};
    pthread_create(&session.notifier, NULL, notify, NULL);
    gpu_note("event", "attached");
    return copy_sized(call->rinfo_ptr, &call->rinfo_size, &runtime, sizeof runtime);
}

static void set_suspended(bool is_suspended)
{
    if (GPU->debugging.is_suspended != is_suspended)
        is_suspended ? save_waves() : restore_waves();
    GPU->debugging.is_suspended = is_suspended;
}

/* A wave that is halted stays so. */
static int disable(void)
{
    gpu_lock();
    set_suspended(false);
    GPU->debugging = (struct debugging){0};
    gpu_unlock();
    STORE(session.debugger, 0);
    gpu_ring();
    pthread_join(session.notifier, NULL);
    close(session.pipe);
    gpu_note("event", "detached");
    return 0;
}

static int switch_queues(bool is_suspended, uint64_t ids, uint32_t count)
{
    uint32_t id = QUEUE_ID;
    if (count && (count > 1 || !copy_in(&id, ids, sizeof id) || id != QUEUE_ID))
        return gpu_note("violation", "there is no queue %u, of %u", id, count), -EINVAL;
    if (count && is_suspended)
        session.interrupts_seen = LOAD(GPU->interrupts);
    if (count)
        set_suspended(is_suspended);
    return count;
}

static int watch(struct kfd_ioctl_dbg_trap_set_node_address_watch_args *call)
{
    for (call->id = 0; call->id < WATCHES; call->id++)
        if (!GPU->debugging.watches[call->id].bytes) {
            uint64_t bytes = -call->mask;
            GPU->debugging.watches[call->id] = (struct watch){call->address & -bytes, bytes,
                call->mode != KFD_DBG_TRAP_ADDRESS_WATCH_MODE_NONREAD, call->mode != KFD_DBG_TRAP_ADDRESS_WATCH_MODE_READ};
            return 0;
        }
    return -ENOMEM;
}

static int next_event(struct kfd_ioctl_dbg_trap_query_debug_event_args *call)
{
    uint32_t interrupts = LOAD(GPU->interrupts);
    *call = (__typeof__(*call)){KFD_EC_MASK(EC_PROCESS_RUNTIME), OS_AGENT, QUEUE_ID};
    if (!session.is_runtime_known)
        return LOAD(GPU->runtime.is_enabled) ? 0 : -EAGAIN;
    if (interrupts == session.interrupts_seen || !GPU->is_runtime_acknowledged)
        return -EAGAIN;
    call->exception_mask = KFD_EC_MASK(EC_QUEUE_WAVE_TRAP) | (session.is_queue_new ? KFD_EC_MASK(EC_QUEUE_NEW) : 0);
    session.interrupts_seen = interrupts;
    return 0;
}

/* The runtime makes its queue once the debugger has let it start. */
static int list_queues(struct kfd_ioctl_dbg_trap_queue_snapshot_args *call)
{
    struct kfd_queue_snapshot_entry queue = describe_queue();
    queue.exception_status = session.is_queue_new ? KFD_EC_MASK(EC_QUEUE_NEW) : 0;
    call->num_queues = GPU->is_runtime_acknowledged;
    session.is_queue_new &= !call->num_queues;
    return copy_sized(call->snapshot_buf_ptr, &call->entry_size, &queue, sizeof queue);
}

static int operate(struct kfd_ioctl_dbg_trap_args *call)
{
    struct kfd_runtime_info runtime = describe_runtime();
    struct kfd_dbg_device_info_entry device = describe_device();
    if (!runtime.runtime_state && call->op >= KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE && call->op <= KFD_IOC_DBG_TRAP_SET_FLAGS)
        return -EPERM;
    switch (call->op) {
    case KFD_IOC_DBG_TRAP_SEND_RUNTIME_EVENT:
        STORE(GPU->is_runtime_acknowledged, true);
        STORE(GPU->exceptions, GPU->exceptions | (call->send_runtime_event.exception_mask & KFD_EC_MASK_QUEUE));
        return 0;
    case KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE:
        call->launch_override.support_request_mask = 0x1ff;
    case KFD_IOC_DBG_TRAP_SET_EXCEPTIONS_ENABLED:
        return 0;
    case KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_MODE:
        GPU->debugging.halts_at_launch = call->launch_mode.launch_mode == KFD_DBG_TRAP_WAVE_LAUNCH_MODE_HALT;
        return 0;
    case KFD_IOC_DBG_TRAP_SUSPEND_QUEUES:
        return switch_queues(true, call->suspend_queues.queue_array_ptr, call->suspend_queues.num_queues);
    case KFD_IOC_DBG_TRAP_RESUME_QUEUES:
        return switch_queues(false, call->resume_queues.queue_array_ptr, call->resume_queues.num_queues);
    case KFD_IOC_DBG_TRAP_SET_NODE_ADDRESS_WATCH:
        return watch(&call->set_node_address_watch);
    case KFD_IOC_DBG_TRAP_CLEAR_NODE_ADDRESS_WATCH:
        GPU->debugging.watches[call->clear_node_address_watch.id % WATCHES].bytes = 0;
        return 0;
    case KFD_IOC_DBG_TRAP_SET_FLAGS:
        GPU->debugging.is_precise = call->set_flags.flags & KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP;
        return 0;
    case KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT:
        return next_event(&call->query_debug_event);
    case KFD_IOC_DBG_TRAP_QUERY_EXCEPTION_INFO:
        session.is_runtime_known = true;
        return copy_sized(call->query_exception_info.info_ptr, &call->query_exception_info.info_size, &runtime, sizeof runtime);
    case KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT:
        return list_queues(&call->queue_snapshot);
    case KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT:
        call->device_snapshot.num_devices = 1;
        return copy_sized(call->device_snapshot.snapshot_buf_ptr, &call->device_snapshot.entry_size, &device, sizeof device);
    }
    return -EINVAL;
}

static int debug(struct kfd_ioctl_dbg_trap_args *call)
{
    if (!gpu_is_alive(call->pid))
        return -ESRCH;
    if (call->op != KFD_IOC_DBG_TRAP_DISABLE && !is_caller_tracer_of(call->pid))
        return gpu_note("violation", "operation %u by %d, which does not trace %u", call->op, caller, call->pid), -EPERM;
    if (call->op == KFD_IOC_DBG_TRAP_ENABLE)
        return enable(call->pid, &call->enable);
    if (!session.debugger || call->pid != session.target)
        return -EINVAL;
    if (call->op == KFD_IOC_DBG_TRAP_DISABLE)
        return disable();
    gpu_lock();
    int result = operate(call);
    gpu_unlock();
    gpu_ring();
    return result;
}
