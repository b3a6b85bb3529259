//! Links a program to places in a file.

use std::{
    ffi::CString,
    fs, io,
    os::{
        fd::{AsFd as _, AsRawFd as _, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt as _,
    },
    path::Path,
    sync::{Arc, Mutex, Weak},
    thread,
};

use acctrace_abi::Cookie;
use perf_event::{Builder, events::Software};

use crate::{
    audience::{Audience, Audiences},
    maps::Shared,
    sys,
};

const UPROBE_EVENT_TYPE: &str = "/sys/bus/event_source/devices/uprobe/type";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LinkKind {
    /// One `uprobe_multi` link for a whole file.
    Multi,
    /// A perf event for each place. The kernel takes about 0.1 s to remove each.
    PerfEvent,
}

impl LinkKind {
    /// Whether `program`, loaded for `Multi`, can be linked that way. The path is not a file,
    /// so both tries fail, and the error tells how far the kernel got.
    pub(crate) fn multi_works(program: BorrowedFd<'_>, for_one_process: bool) -> bool {
        let error = |pid| sys::link_multi(program, c"/", &[(0, 0)], pid).err()?.raw_os_error();
        // The fix that made the pid filter cover all threads also began to refuse negative pids.
        error(0) == Some(libc::EBADF) && (!for_one_process || error(u32::MAX) == Some(libc::EINVAL))
    }
}

/// The loaded programs.
pub(crate) struct Linker {
    pub(crate) shared: Arc<Shared>,
    pub(crate) audiences: Arc<Mutex<Audiences>>,
    pub(crate) kind: LinkKind,
    /// Whether a link for one process covers all of its threads.
    pub(crate) can_filter: bool,
    pub(crate) runtime_program: OwnedFd,
    pub(crate) loader_program: OwnedFd,
}

impl Linker {
    /// The probes go into the process `filter`, and take notice of `audience`; `None` is all.
    pub(crate) fn link(
        &self,
        is_loader: bool,
        path: &Path,
        places: &[(u64, u64)],
        filter: Option<u32>,
        audience: Option<u32>,
    ) -> io::Result<Attachment> {
        let program = if is_loader { &self.loader_program } else { &self.runtime_program };
        let audience = Audience::new(&self.audiences, audience)?;
        Attachment::new(self.kind, program.as_fd(), path, places, filter, audience)
    }
}

/// Probes in one file. Dropping this removes them, and waits for threads that are inside one.
pub struct Attachment {
    links: Vec<OwnedFd>,
    audience: Audience,
    /// Only where removal is slow.
    life: Option<Arc<()>>,
}

/// Tells whether probes that were given up may still trap.
pub struct Removal(Weak<()>);

impl Removal {
    pub fn is_over(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl Attachment {
    fn new(
        kind: LinkKind,
        program: BorrowedFd<'_>,
        path: &Path,
        places: &[(u64, u64)],
        pid: Option<u32>,
        audience: Audience,
    ) -> io::Result<Self> {
        let places: Vec<_> = places
            .iter()
            .map(|&(at, cookie)| (at, Cookie(cookie).with_link(audience.row).0))
            .collect();
        let life = (kind == LinkKind::PerfEvent).then(Arc::default);
        let mut attachment = Self { links: Vec::new(), audience, life };
        let path = CString::new(path.as_os_str().as_bytes())?;
        if kind == LinkKind::Multi {
            attachment.links.push(sys::link_multi(program, &path, &places, pid.unwrap_or(0))?);
            return Ok(attachment);
        }
        let event_type =
            fs::read_to_string(UPROBE_EVENT_TYPE)?.trim().parse().map_err(io::Error::other)?;
        for (offset, cookie) in places {
            // perf-event2 cannot build its own `UProbe` event, so the fields are set here.
            let mut builder = Builder::new(Software::DUMMY);
            let attributes = builder.attrs_mut();
            (attributes.type_, attributes.config) = (event_type, 0);
            attributes.__bindgen_anon_3.uprobe_path = path.as_ptr() as u64;
            attributes.__bindgen_anon_4.probe_offset = offset;
            match pid {
                Some(pid) => builder.observe_pid(pid as i32).any_cpu(),
                // The program runs on every processor, whichever one the event names.
                None => builder.any_pid().one_cpu(0),
            };
            let event = builder.enabled(true).build()?;
            attachment.links.push(sys::link_perf_event(program, event.as_raw_fd(), cookie)?);
        }
        Ok(attachment)
    }

    /// Makes the probes do nothing from now on. Removing them takes much longer.
    pub fn silence(&self) {
        self.audience.dismiss();
    }

    /// `None` where the traps go as soon as the removal begins.
    pub fn removal(&self) -> Option<Removal> {
        self.life.as_ref().map(|life| Removal(Arc::downgrade(life)))
    }

    /// Removes many at once, so that they share the kernel's grace periods.
    pub fn remove_all(attachments: impl IntoIterator<Item = Self>) {
        const THREADS: usize = 64;
        let mut attachments: Vec<_> = attachments.into_iter().inspect(Self::silence).collect();
        let mut links: Vec<_> =
            attachments.iter_mut().flat_map(|each| each.links.drain(..)).collect();
        let share = links.len().div_ceil(THREADS);
        thread::scope(|scope| {
            while !links.is_empty() {
                let batch = links.split_off(links.len().saturating_sub(share));
                // A thread that cannot start drops its batch here instead.
                drop(thread::Builder::new().spawn_scoped(scope, move || drop(batch)));
            }
        });
    }
}
