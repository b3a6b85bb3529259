//! What amd-dbgapi asks of its client.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::{CStr, c_char, c_void},
    ptr, slice,
};

use super::abi::*;

const MAX_LOG_CHARACTERS: usize = 300;

/// The memory of the process, which includes the device's. Both return how much they moved.
pub(crate) trait Memory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize;
    fn write(&self, address: u64, bytes: &[u8]) -> usize;
}

pub(crate) enum Subject {
    Pid(u32),
    /// The body of the AMDGPU note.
    Core(Vec<u8>),
}

pub(crate) struct Client {
    pub(crate) subject: Subject,
    pub(crate) memory: Box<dyn Memory>,
    /// The addresses in the host at which the library wants to hear of threads, by its ids.
    pub(crate) breakpoints: RefCell<BTreeMap<u64, u64>>,
}

thread_local! {
    static LAST_WARNING: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Only its log says why the library refuses something.
pub(crate) fn take_warning() -> Option<String> {
    LAST_WARNING.take()
}

pub(super) static CALLBACKS: Callbacks = Callbacks {
    allocate_memory: libc::malloc,
    deallocate_memory: libc::free,
    client_process_get_info,
    insert_breakpoint,
    remove_breakpoint,
    xfer_global_memory,
    log_message,
};

unsafe extern "C" fn client_process_get_info(
    client: *mut c_void,
    query: u32,
    size: usize,
    value: *mut c_void,
) -> i32 {
    // SAFETY: `client` is what `attach` passed, and `value` has `size` bytes.
    unsafe {
        match (query, &(*client.cast::<Client>()).subject) {
            (CLIENT_PROCESS_INFO_OS_PID, Subject::Pid(pid)) if size == size_of::<u32>() => {
                value.cast::<u32>().write_unaligned(*pid)
            }
            (CLIENT_PROCESS_INFO_CORE_STATE, Subject::Core(note))
                if size == size_of::<CoreState>() =>
            {
                // The library frees it.
                let data = libc::malloc(note.len().max(1));
                if data.is_null() {
                    return STATUS_ERROR_NOT_AVAILABLE;
                }
                ptr::copy_nonoverlapping(note.as_ptr(), data.cast(), note.len());
                let state = CoreState { endianness: ENDIAN_LITTLE, size: note.len(), data };
                value.cast::<CoreState>().write_unaligned(state)
            }
            _ => return STATUS_ERROR_NOT_AVAILABLE,
        }
    }
    STATUS_SUCCESS
}

unsafe extern "C" fn insert_breakpoint(client: *mut c_void, address: u64, id: u64) -> i32 {
    // SAFETY: `client` is what `attach` passed.
    unsafe { &*client.cast::<Client>() }.breakpoints.borrow_mut().insert(id, address);
    STATUS_SUCCESS
}

unsafe extern "C" fn remove_breakpoint(client: *mut c_void, id: u64) -> i32 {
    // SAFETY: `client` is what `attach` passed.
    unsafe { &*client.cast::<Client>() }.breakpoints.borrow_mut().remove(&id);
    STATUS_SUCCESS
}

unsafe extern "C" fn xfer_global_memory(
    client: *mut c_void,
    address: u64,
    size: *mut u64,
    read: *mut c_void,
    write: *const c_void,
) -> i32 {
    // SAFETY: `client` is what `attach` passed, and the buffer that is not null has `*size` bytes.
    unsafe {
        let (memory, wanted) = (&(*client.cast::<Client>()).memory, *size as usize);
        let moved = match (read.is_null(), write.is_null()) {
            _ if wanted == 0 => return STATUS_SUCCESS,
            (false, true) => {
                ptr::write_bytes(read.cast::<u8>(), 0, wanted);
                memory.read(address, slice::from_raw_parts_mut(read.cast(), wanted))
            }
            (true, false) => memory.write(address, slice::from_raw_parts(write.cast(), wanted)),
            _ => return STATUS_ERROR_INVALID_ARGUMENT,
        };
        *size = moved as u64;
        if moved == 0 { STATUS_ERROR_MEMORY_ACCESS } else { STATUS_SUCCESS }
    }
}

unsafe extern "C" fn log_message(_level: u32, message: *const c_char) {
    // SAFETY: the library passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let first_line = message.lines().next().unwrap_or_default();
    LAST_WARNING.set(Some(first_line.chars().take(MAX_LOG_CHARACTERS).collect()));
}
