//! Sees code being mapped anywhere on the host.
//!
//! A dummy perf event gets these records as a side effect. Unlike a system-call tracepoint, it
//! puts no process on the kernel's slow path.

use std::{os::fd::BorrowedFd, path::Path};

use acctrace_symbols::Mapping;
use perf_event::{Builder, Clock, SampleFlag, Sampler, data::Record, events::Software};

use crate::{TracerError, monotonic_ns};

const RING_BYTES: usize = 128 << 10;
const HEADER_BYTES: usize = 8;
/// A mapping with the longest path.
const MAX_RECORD_BYTES: usize = 4096 + 128;
/// `PERF_RECORD_MISC_COMM_EXEC`.
const COMM_IS_EXEC: u16 = 1 << 13;
/// What a record has in place of a path beyond `PATH_MAX`. It has no inode then.
const PATH_TOO_LONG: &[u8] = b"//toolong";
/// Keeps a busy host from holding up the events that have been read.
const MAX_PASSES: usize = 16;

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
    /// The process has changed its short name.
    Renamed {
        pid: u32,
    },
    /// The process may live on in its other threads.
    MainThreadExited {
        pid: u32,
    },
    /// Events were dropped; only `/proc` can tell what happened.
    Overflow,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct TimedLoad {
    /// On `CLOCK_MONOTONIC`, like a launch's.
    pub time_ns: u64,
    pub event: LoadEvent,
    /// For `Mapped`, the code as it was mapped then.
    pub mapping: Option<Mapping>,
}

pub struct LoadWatcher(Vec<Sampler>, Vec<u32>);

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
                .sample(SampleFlag::TIME)
                .sample_id_all(true)
                .clockid(Clock::MONOTONIC)
                .wakeup_watermark(1)
                .enabled(true)
                .build()?
                .sampled(RING_BYTES)
        };
        let samplers = processors.iter().copied().map(open).collect::<Result<_, _>>();
        Ok(Self(samplers.map_err(failed)?, processors))
    }

    /// An event is for one processor, and does not outlast that processor's going offline.
    pub fn is_outdated(&self) -> bool {
        aya::util::online_cpus().is_ok_and(|online| online != self.1)
    }

    /// One of these becomes readable when there are events.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(crate::sys::descriptor_of)
    }

    /// As `drain_timed`, with only the mappings of `wanted` paths.
    pub fn drain(&mut self, wanted: impl Fn(&Path) -> bool) -> Vec<LoadEvent> {
        (self.drain_timed().into_iter())
            .filter(|load| load.mapping.as_ref().is_none_or(|mapping| wanted(&mapping.path)))
            .map(|load| load.event)
            .collect()
    }

    /// The events so far, in order of time.
    pub fn drain_timed(&mut self) -> Vec<TimedLoad> {
        let mut loads = Vec::new();
        // Processors report apart, so an event's cause may be in a ring that was just emptied.
        for _ in 0..MAX_PASSES {
            let before = loads.len();
            for sampler in &mut self.0 {
                let mut bytes = 0;
                while let Some(record) = sampler.next_record() {
                    bytes += HEADER_BYTES + record.len();
                    loads.extend(decode(&record));
                }
                // The kernel reports a loss only with that processor's next event.
                if bytes + MAX_RECORD_BYTES > RING_BYTES {
                    loads.push(TimedLoad {
                        time_ns: monotonic_ns(),
                        event: LoadEvent::Overflow,
                        mapping: None,
                    });
                }
            }
            if loads.len() == before {
                break;
            }
        }
        loads.sort_by_key(|load| load.time_ns);
        loads
    }
}

fn decode(record: &perf_event::Record<'_>) -> Option<TimedLoad> {
    // The time is the only sample field, and those end a record.
    let time_ns = u64::from_ne_bytes(*record.to_contiguous().last_chunk()?);
    let mut mapping = None;
    let event = match record.parse_record() {
        // Pid 0 is a process outside this PID namespace.
        Ok(Record::Mmap2(map)) if map.pid != 0 => {
            let inode = map.ino().filter(|inode| *inode != 0 || *map.filename == *PATH_TOO_LONG)?;
            let allows = |access: i32| map.prot & access as u32 != 0;
            mapping = Some(Mapping {
                range: map.addr..map.addr + map.len,
                readable: allows(libc::PROT_READ),
                writable: allows(libc::PROT_WRITE),
                executable: allows(libc::PROT_EXEC),
                offset: map.pgoff,
                inode,
                path: Mapping::path_of(&map.filename).to_owned(),
            });
            LoadEvent::Mapped { pid: map.pid, tid: map.tid }
        }
        Ok(Record::Fork(fork)) if fork.pid == fork.tid && fork.pid != 0 => {
            LoadEvent::Forked { pid: fork.pid, parent: fork.ppid }
        }
        Ok(Record::Comm(comm)) if record.misc() & COMM_IS_EXEC != 0 => {
            LoadEvent::Executed { pid: comm.pid }
        }
        Ok(Record::Comm(comm)) if comm.pid == comm.tid => LoadEvent::Renamed { pid: comm.pid },
        Ok(Record::Exit(exit)) if exit.pid == exit.tid => {
            LoadEvent::MainThreadExited { pid: exit.pid }
        }
        Ok(Record::Lost(_)) | Err(_) => LoadEvent::Overflow,
        Ok(_) => return None,
    };
    Some(TimedLoad { time_ns, event, mapping })
}
