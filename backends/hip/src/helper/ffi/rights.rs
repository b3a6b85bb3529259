//! amd-dbgapi expects to run in the tracer. Two of its imports are replaced, to lend it the rights
//! of one: the driver's debug calls go to the warden, and the process's memory is open already.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int, c_ulong, c_void},
    fs::File,
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, IntoRawFd as _},
        unix::ffi::OsStrExt as _,
    },
    slice,
    sync::LazyLock,
};

use acctrace_helper::{Given, Relay};
use acctrace_model::relay::{TracerIoctl, field};
use nix::errno::Errno;
use object::{Object as _, ObjectSymbol as _, ObjectSymbolTable as _, RelocationTarget};

use crate::helper::driver::debug_ioctl;

const PAGE_BYTES: usize = acctrace_symbols::PAGE as usize;

static IOCTL: LazyLock<TracerIoctl> = LazyLock::new(debug_ioctl);

thread_local! {
    static REFUSAL: Cell<Option<Errno>> = const { Cell::new(None) };
}

/// Why debugging could not begin. The library does not pass that on.
pub(crate) fn take_refusal() -> Option<Errno> {
    REFUSAL.take()
}

/// # Safety
/// `function` is in a library that stays loaded, and that no thread runs in.
pub(super) unsafe fn lend(function: *const c_void) -> Option<()> {
    let mut place = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: on success the structure is filled in, with the name of a file.
    let (base, path) = unsafe {
        (libc::dladdr(function, place.as_mut_ptr()) != 0).then_some(())?;
        (place.assume_init().dli_fbase, CStr::from_ptr(place.assume_init().dli_fname))
    };
    let file = File::open(std::ffi::OsStr::from_bytes(path.to_bytes())).ok()?;
    let cache = object::ReadCache::new(file);
    let library = object::File::parse(&cache).ok()?;
    let symbols = library.dynamic_symbol_table()?;
    for (offset, relocation) in library.dynamic_relocations()? {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let replacement = match symbols.symbol_by_index(index).and_then(|it| it.name()) {
            Ok("ioctl") => ioctl as *const c_void,
            Ok("open" | "open64") => open as *const c_void,
            _ => continue,
        };
        // SAFETY: the loader has put that import's address there, in a page of data.
        unsafe {
            let slot = base.byte_add(offset as usize);
            let page = slot.map_addr(|address| address & !(PAGE_BYTES - 1));
            let access = libc::PROT_READ | libc::PROT_WRITE;
            (libc::mprotect(page, PAGE_BYTES, access) == 0).then_some(())?;
            slot.cast::<*const c_void>().write(replacement);
        }
    }
    Some(())
}

/// Yama and an undumpable process let only a tracer, or root, open the memory.
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the library passes what libc's `open` takes.
    let name = unsafe { CStr::from_ptr(path) }.to_bytes();
    let pid = name.strip_prefix(b"/proc/").and_then(|rest| rest.strip_suffix(b"/mem"));
    let is_memory = pid.is_some_and(|pid| pid.iter().all(u8::is_ascii_digit));
    match Given::get().memory.as_ref().filter(|_| is_memory).map(File::try_clone) {
        Some(Ok(memory)) => memory.into_raw_fd(),
        // SAFETY: as above.
        _ => unsafe { libc::open(path, flags, mode) },
    }
}

unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    // SAFETY: the library passes what the kernel takes.
    unsafe {
        match Given::get().relay.as_ref().filter(|_| request as u32 == IOCTL.request) {
            Some(relay) => relayed(relay, argument).unwrap_or_else(|error| {
                error.set();
                -1
            }),
            None => libc::ioctl(descriptor, request, argument),
        }
    }
}

/// # Safety
/// `argument` is valid for the driver's debug call.
unsafe fn relayed(relay: &Relay, argument: *mut u8) -> nix::Result<c_int> {
    // SAFETY: the caller's promise.
    let structure = unsafe { slice::from_raw_parts_mut(argument, IOCTL.structure_bytes()) };
    let wanted = IOCTL.attachments(structure).ok_or(Errno::EINVAL)?;
    let buffer = wanted.buffer.and_then(|(at, bytes)| {
        let address = usize::from_ne_bytes(field(structure, at)?);
        // SAFETY: the driver would touch as much there.
        Some(unsafe { slice::from_raw_parts_mut(address as *mut u8, bytes) })
    });
    let pipe = wanted.pipe_at.and_then(|at| field(structure, at)).map(c_int::from_ne_bytes);
    // SAFETY: the library keeps its pipe open during the call.
    let pipe = pipe.filter(|it| *it >= 0).map(|it| unsafe { BorrowedFd::borrow_raw(it) });
    let pipe = pipe.map(|it| it.try_clone_to_owned()).transpose().or(Err(Errno::EBADF))?;
    let result = relay.call(structure, buffer.unwrap_or_default(), pipe);
    if wanted.operation == IOCTL.beginning {
        REFUSAL.set(result.err());
    }
    result
}
