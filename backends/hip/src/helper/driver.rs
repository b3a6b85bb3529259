//! AMDKFD_IOC_DBG_TRAP, as <linux/kfd_ioctl.h> has it. Only the process's tracer may make it.

use acctrace_model::relay::{Buffer, Element, Operation, TracerIoctl};

pub(super) const DEVICE: &str = "/dev/kfd";

const ENABLE: usize = 0;
const DISABLE: usize = 1;
const SUSPEND_QUEUES: usize = 6;
const RESUME_QUEUES: usize = 7;
const QUERY_EXCEPTION_INFO: usize = 12;
const GET_QUEUE_SNAPSHOT: usize = 13;
const GET_DEVICE_SNAPSHOT: usize = 14;

pub fn debug_ioctl() -> TracerIoctl {
    let mut operations = vec![Operation::default(); GET_DEVICE_SNAPSHOT + 1];
    for (operation, pointer_at, element) in [
        (ENABLE, 16, Element::Bytes(1)),
        (SUSPEND_QUEUES, 16, Element::Bytes(4)),
        (RESUME_QUEUES, 8, Element::Bytes(4)),
        (QUERY_EXCEPTION_INFO, 8, Element::Bytes(1)),
        (GET_QUEUE_SNAPSHOT, 16, Element::SizeAt(28)),
        (GET_DEVICE_SNAPSHOT, 16, Element::SizeAt(28)),
    ] {
        operations[operation].buffer =
            Some(Buffer { pointer_at, count_at: pointer_at + 8, element });
    }
    operations[ENABLE].pipe_at = Some(28);
    TracerIoctl {
        device: DEVICE.into(),
        request: libc::_IOWR::<[u8; 32]>(b'K'.into(), 0x26) as u32,
        pid_at: 0,
        operation_at: 4,
        operations,
        beginning: ENABLE as u32,
        ending: DISABLE as u32,
    }
}
