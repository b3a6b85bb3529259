//! Sees code being mapped anywhere on the host.
//!
//! A dummy perf event gets these records as a side effect. Unlike a system-call tracepoint, it
//! puts no process on the kernel's slow path.

use std::{os::fd::BorrowedFd, path::Path};

use acctrace_symbols::Mapping;
use perf_event::{Builder, Sampler, data::Record, events::Software};

use crate::TracerError;

const RING_BYTES: usize = 128 << 10;
/// `PERF_RECORD_MISC_COMM_EXEC`.
const COMM_IS_EXEC: u16 = 1 << 13;

#[derive(Debug)]
#[non_exhaustive]
pub enum LoadEvent {
    Mapped {
        pid: u32,
        tid: u32,
    },
    Forked {
        pid: u32,
        parent: u32,
    },
    Executed {
        pid: u32,
    },
    /// The process may live on in its other threads.
    MainThreadExited {
        pid: u32,
    },
    /// Events were dropped; only `/proc` can tell what happened.
    Overflow,
}

pub struct LoadWatcher(Vec<Sampler>);

impl LoadWatcher {
    pub fn open() -> Result<Self, TracerError> {
        let failed = TracerError::during("watch library loads with perf events");
        let processors = aya::util::online_cpus().map_err(|(_, error)| failed(error))?;
        let open = |processor: u32| {
            Builder::new(Software::DUMMY)
                .any_pid()
                .one_cpu(processor as usize)
                .mmap(true)
                .mmap2(true)
                .comm(true)
                .comm_exec(true)
                .task(true)
                .wakeup_watermark(1)
                .enabled(true)
                .build()?
                .sampled(RING_BYTES)
        };
        processors.into_iter().map(open).collect::<Result<_, _>>().map(Self).map_err(failed)
    }

    /// One of these becomes readable when there are events.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(crate::sys::descriptor_of)
    }

    /// The events so far. Processors report apart, so these are put in the order of a life.
    pub fn drain(&mut self, wanted: impl Fn(&Path) -> bool) -> Vec<LoadEvent> {
        let mut events = Vec::new();
        for sampler in &mut self.0 {
            while let Some(record) = sampler.next_record() {
                events.extend(match record.parse_record() {
                    // Pid 0 is a process outside this PID namespace.
                    Ok(Record::Mmap2(map))
                        if map.pid != 0 && wanted(Mapping::path_of(&map.filename)) =>
                    {
                        Some(LoadEvent::Mapped { pid: map.pid, tid: map.tid })
                    }
                    Ok(Record::Fork(fork)) if fork.pid == fork.tid && fork.pid != 0 => {
                        Some(LoadEvent::Forked { pid: fork.pid, parent: fork.ppid })
                    }
                    Ok(Record::Comm(comm)) if record.misc() & COMM_IS_EXEC != 0 => {
                        Some(LoadEvent::Executed { pid: comm.pid })
                    }
                    Ok(Record::Exit(exit)) if exit.pid == exit.tid => {
                        Some(LoadEvent::MainThreadExited { pid: exit.pid })
                    }
                    Ok(Record::Lost(_)) | Err(_) => Some(LoadEvent::Overflow),
                    Ok(_) => None,
                });
            }
        }
        events.sort_by_key(|event| match event {
            LoadEvent::Forked { .. } => 0,
            LoadEvent::MainThreadExited { .. } => 1,
            LoadEvent::Executed { .. } => 2,
            LoadEvent::Mapped { .. } | LoadEvent::Overflow => 3,
        });
        events
    }
}
