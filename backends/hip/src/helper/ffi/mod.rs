//! amd-dbgapi, which is loaded at run time, behind safe functions.
#![allow(unsafe_code)]

pub(super) mod abi;
mod calls;
mod client;
mod library;
mod rights;

use std::{
    cell::RefCell,
    ffi::{CStr, c_char, c_void},
    ptr::{self, null_mut},
};

use self::abi::*;
pub(super) use self::{
    calls::Whose,
    client::{Memory, Subject, take_warning},
    library::Library,
    rights::take_refusal,
};

pub(super) type Status<T> = Result<T, Failure>;

pub(super) struct Failure {
    pub(super) code: i32,
    text: String,
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.text
    }
}

/// What a query is about.
#[derive(Clone, Copy)]
pub(super) enum Of {
    Architecture(u64),
    Process,
    CodeObject(u64),
    Agent(u64),
    Queue(u64),
    Dispatch(u64),
    Wave(u64),
    Watchpoint(u64),
    Register(u64),
    Event(u64),
}

#[derive(Clone, Copy)]
pub(super) enum All {
    CodeObjects,
    Agents,
    Queues,
    Waves,
    Registers { wave: u64 },
}

/// A type for which all bits are valid.
pub(super) trait Plain: Copy + Default {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for [u16; 3] {}
impl Plain for [u32; 3] {}

/// One process, or core, that the library is attached to.
pub(super) struct Session {
    library: Library,
    process: u64,
    client: &'static client::Client,
}

impl Library {
    fn check(self, call: &str, code: i32) -> Status<()> {
        if code == STATUS_SUCCESS {
            return Ok(());
        }
        let mut meaning = ptr::null();
        // SAFETY: on success the library gives a C string of its own.
        let meaning = unsafe {
            ((self.0.get_status_string)(code, &mut meaning) == STATUS_SUCCESS && !meaning.is_null())
                .then(|| CStr::from_ptr(meaning).to_string_lossy().into_owned())
        };
        let reason = take_warning().or(meaning).unwrap_or_else(|| format!("status {code}"));
        Err(Failure { code, text: format!("amd_dbgapi_{call} failed: {reason}") })
    }

    pub(super) fn attach(self, subject: Subject, memory: Box<dyn Memory>) -> Status<Session> {
        // After a fatal error the library keeps the pointer.
        let client = client::Client { subject, memory, breakpoints: RefCell::default() };
        let (client, mut process) = (&*Box::leak(Box::new(client)), 0);
        let opaque = ptr::from_ref(client).cast_mut().cast();
        // SAFETY: the callbacks only read through the pointer, which lasts.
        self.check("process_attach", unsafe { (self.0.process_attach)(opaque, &mut process) })?;
        Ok(Session { library: self, process, client })
    }
}

/// # Safety
/// `items` must be null, or `count` items from `malloc`.
unsafe fn take<T: Copy>(items: *mut T, count: usize) -> Vec<T> {
    if items.is_null() {
        return Vec::new();
    }
    // SAFETY: as the caller has promised.
    unsafe {
        let copy = std::slice::from_raw_parts(items, count).to_vec();
        libc::free(items.cast());
        copy
    }
}

/// # Safety
/// `text` must be null, or a C string from `malloc`.
unsafe fn take_text(text: *mut c_char) -> String {
    // SAFETY: as the caller has promised.
    let bytes = unsafe { take(text.cast(), if text.is_null() { 0 } else { libc::strlen(text) }) };
    String::from_utf8_lossy(&bytes).into()
}

impl Session {
    pub(super) fn memory(&self) -> &dyn Memory {
        &*self.client.memory
    }

    /// Each with its id.
    pub(super) fn host_breakpoints(&self) -> Vec<(u64, u64)> {
        self.client.breakpoints.borrow().iter().map(|(id, address)| (*id, *address)).collect()
    }

    /// # Safety
    /// `T` must be the type of that query, unless all bits are valid for it.
    unsafe fn query<T>(&self, of: Of, query: u32, mut value: T) -> Status<T> {
        let all = self.library.0;
        let (name, function, id) = match of {
            Of::Architecture(id) => ("architecture_get_info", all.architecture_get_info, id),
            Of::Process => ("process_get_info", all.process_get_info, self.process),
            Of::CodeObject(id) => ("code_object_get_info", all.code_object_get_info, id),
            Of::Agent(id) => ("agent_get_info", all.agent_get_info, id),
            Of::Queue(id) => ("queue_get_info", all.queue_get_info, id),
            Of::Dispatch(id) => ("dispatch_get_info", all.dispatch_get_info, id),
            Of::Wave(id) => ("wave_get_info", all.wave_get_info, id),
            Of::Watchpoint(id) => ("watchpoint_get_info", all.watchpoint_get_info, id),
            Of::Register(id) => ("register_get_info", all.register_get_info, id),
            Of::Event(id) => ("event_get_info", all.event_get_info, id),
        };
        let place = ptr::from_mut(&mut value).cast::<c_void>();
        // SAFETY: the library refuses a size that is not the query's.
        let code = unsafe { function(id, query, size_of::<T>(), place) };
        self.library.check(name, code).map(|()| value)
    }

    pub(super) fn get<T: Plain>(&self, of: Of, query: u32) -> Status<T> {
        // SAFETY: all bits are valid.
        unsafe { self.query(of, query, T::default()) }
    }

    /// Its name, or a code object's URI.
    pub(super) fn name(&self, of: Of) -> Status<String> {
        let query = match of {
            Of::Architecture(_) => ARCHITECTURE_INFO_NAME,
            Of::CodeObject(_) => CODE_OBJECT_INFO_URI_NAME,
            Of::Agent(_) => AGENT_INFO_NAME,
            Of::Register(_) => REGISTER_INFO_NAME,
            _ => return Ok(String::new()),
        };
        // SAFETY: each of these gives a string for us to free.
        unsafe { self.query(of, query, null_mut()).map(|text| take_text(text)) }
    }

    pub(super) fn breakpoint_instruction(&self, architecture: u64) -> Status<Vec<u8>> {
        let of = Of::Architecture(architecture);
        let size: u64 = self.get(of, ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_SIZE)?;
        // SAFETY: it gives so many bytes for us to free.
        unsafe {
            let bytes = self.query(of, ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION, null_mut())?;
            Ok(take(bytes, size as usize))
        }
    }

    pub(super) fn triggered_watchpoints(&self, wave: u64) -> Status<Vec<u64>> {
        let empty = WatchpointList { count: 0, watchpoint_ids: null_mut() };
        // SAFETY: it gives a list for us to free.
        unsafe {
            let list = self.query(Of::Wave(wave), WAVE_INFO_WATCHPOINTS, empty)?;
            Ok(take(list.watchpoint_ids, list.count))
        }
    }

    pub(super) fn list(&self, what: All) -> Status<Vec<u64>> {
        let (all, mut count, mut ids) = (self.library.0, 0, null_mut());
        // SAFETY: each gives a list for us to free.
        unsafe {
            let mut list = |function: unsafe extern "C" fn(_, _, _, _) -> i32| {
                function(self.process, &raw mut count, &raw mut ids, null_mut())
            };
            let (name, code) = match what {
                All::CodeObjects => {
                    ("process_code_object_list", list(all.process_code_object_list))
                }
                All::Agents => ("process_agent_list", list(all.process_agent_list)),
                All::Queues => ("process_queue_list", list(all.process_queue_list)),
                All::Waves => ("process_wave_list", list(all.process_wave_list)),
                All::Registers { wave } => {
                    ("wave_register_list", (all.wave_register_list)(wave, &mut count, &mut ids))
                }
            };
            self.library.check(name, code).map(|()| take(ids, count))
        }
    }
}
