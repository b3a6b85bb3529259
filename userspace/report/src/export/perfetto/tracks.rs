//! A track for each process and thread, described before its first event.

use std::io::Write;

use super::{
    protos::{ProcessDescriptor, ThreadDescriptor, TrackDescriptor},
    stream::Stream,
};
use crate::{
    export::printable,
    source::{MAX_PROCESSES, ProcessId, Source},
    table::Table,
};

const MAX_THREADS: usize = 100_000;

/// For losses, and for the threads that there is no room for.
pub(super) const SHARED_TRACK: u64 = 1;

// Perfetto takes equal pids for one process, so only the first host keeps its own. These are above
// any that Linux gives, and serve as the tracks' ids as well.
const FIRST_PROCESS: u32 = 5_000_000;
const FIRST_THREAD: u32 = 6_000_000;

#[derive(Default)]
pub(super) struct Tracks {
    processes: Table<ProcessId, (), MAX_PROCESSES>,
    threads: Table<(ProcessId, u32), (), MAX_THREADS>,
    has_shared: bool,
}

impl Tracks {
    pub(super) fn shared(&mut self, stream: &mut Stream<impl Write>) -> u64 {
        if !std::mem::replace(&mut self.has_shared, true) {
            let name = Some("acctrace".into());
            stream.track(TrackDescriptor { uuid: SHARED_TRACK, name, ..Default::default() });
        }
        SHARED_TRACK
    }

    pub(super) fn of_thread(
        &mut self,
        stream: &mut Stream<impl Write>,
        source: &Source,
        [pid, tid]: [u32; 2],
        rank: Option<u32>,
    ) -> Option<u64> {
        let process = source.process(pid);
        let track = |number: usize| u64::from(FIRST_THREAD) + number as u64;
        if let Some(number) = self.threads.find(&(process, tid)) {
            return Some(track(number));
        }
        let known = self.processes.len();
        let process_number = self.processes.number_of(process)?;
        let process_track = FIRST_PROCESS + process_number as u32;
        let shown_pid = if process.host == 0 { pid } else { process_track };
        if process_number == known {
            let process_name = printable(&source.label(process, rank));
            stream.track(TrackDescriptor {
                uuid: process_track.into(),
                process: Some(ProcessDescriptor { pid: shown_pid, process_name }),
                ..Default::default()
            });
        }
        let uuid = track(self.threads.number_of((process, tid))?);
        let (shown_tid, thread_name) = match process.host {
            _ if tid == pid => (shown_pid, "main thread".into()),
            0 => (tid, "thread".into()),
            _ => (uuid as u32, format!("thread (tid {tid})")),
        };
        let thread = Some(ThreadDescriptor { pid: shown_pid, tid: shown_tid, thread_name });
        stream.track(TrackDescriptor { uuid, thread, ..Default::default() });
        Some(uuid)
    }
}
