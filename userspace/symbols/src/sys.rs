//! The unsafe calls of this crate.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    fs::File,
    io,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use nix::{
    libc,
    sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction},
};

const PAGE: usize = crate::PAGE as usize;
const MAX_MAPPED_FILES: usize = 16 << 10;

/// The start and end of each `GuardedMap`. A start of 0 marks a free place.
static GUARDED: [[AtomicUsize; 2]; MAX_MAPPED_FILES] =
    [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; _];
static EARLIER_ACTION: OnceLock<Option<SigAction>> = OnceLock::new();

/// A mapped file that reads as zeros, instead of raising SIGBUS, where it has been cut short.
pub(crate) struct GuardedMap {
    map: Mmap,
    guard: &'static [AtomicUsize; 2],
}

impl GuardedMap {
    pub(crate) fn new(file: &File) -> io::Result<Self> {
        EARLIER_ACTION.get_or_init(|| {
            let flags = SaFlags::SA_SIGINFO | SaFlags::SA_ONSTACK;
            let action =
                SigAction::new(SigHandler::SigAction(on_bus_error), flags, SigSet::empty());
            // SAFETY: the handler uses only atomics and system calls.
            unsafe { sigaction(Signal::SIGBUS, &action) }.ok()
        });
        // SAFETY: if the file is rewritten, the parsers check every offset that they follow.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr() as usize;
        let guard = (GUARDED.iter())
            .find(|[place, _]| place.compare_exchange(0, start, SeqCst, SeqCst).is_ok())
            .ok_or_else(|| io::Error::other("too many files are mapped"))?;
        guard[1].store(start + map.len(), SeqCst);
        Ok(Self { map, guard })
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(crate) fn release(&self) {
        // SAFETY: nothing was written to the pages, so they come back as they were.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

impl Drop for GuardedMap {
    fn drop(&mut self) {
        self.guard[1].store(0, SeqCst);
        self.guard[0].store(0, SeqCst);
    }
}

extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a whole `siginfo_t`.
    let (address, is_fault) = unsafe { ((*info).si_addr() as usize, (*info).si_code > 0) };
    let end = GUARDED.iter().find_map(|[start, end]| {
        let (from, to) = (start.load(SeqCst), end.load(SeqCst));
        (is_fault && (from..to).contains(&address) && start.load(SeqCst) == from).then_some(to)
    });
    if let Some(end) = end {
        let page = address / PAGE * PAGE;
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the pages belong to a map that the interrupted code is borrowing.
        let zeros = unsafe { libc::mmap(page as _, end - page, libc::PROT_READ, flags, -1, 0) };
        if zeros != libc::MAP_FAILED {
            return;
        }
    }
    // The instruction faults again, and gets what it would have got.
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    let earlier = EARLIER_ACTION.get().and_then(Option::as_ref).unwrap_or(&default);
    // SAFETY: this action was in place before.
    let _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
    if !is_fault {
        let _ = nix::sys::signal::raise(Signal::SIGBUS);
    }
}

pub(crate) fn map_page(file: &File, offset: u64) -> io::Result<Mmap> {
    // SAFETY: only the page's address is used; its bytes are never read.
    unsafe { MmapOptions::new().offset(offset).len(1).map(file) }
}

pub(crate) fn share_memory(one: u32, other: u32) -> bool {
    const KCMP_VM: u64 = 1;
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_kcmp, one, other, KCMP_VM, 0u64, 0u64) == 0 }
}
