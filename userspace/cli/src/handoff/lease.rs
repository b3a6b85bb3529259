//! Keeps a parked thread held for as long as the debugger may yet set its breakpoint.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd as _, AsRawFd as _},
    path::PathBuf,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use acctrace_ptrace::Parking;
use acctrace_symbols::Process;
use nix::poll::{PollFd, PollFlags, poll};

use crate::printer::status;

const RENEWAL_PERIOD_MS: u8 = 5;
const ATTACH_PATIENCE: Duration = Duration::from_secs(30);
/// For a stop with no limit. A debugger can take minutes over the symbols of a large program.
const START_UP_PATIENCE: Duration = Duration::from_secs(600);

/// Dropping it lets the thread go.
pub(super) struct Lease {
    /// Writing to it ends the lease.
    report: PipeWriter,
    /// With no reader, a late report would wait for one.
    _reader: PipeReader,
    renewer: Option<JoinHandle<()>>,
}

impl Lease {
    /// It is renewed from another thread, since removing probes can take seconds.
    pub(super) fn start(parking: Parking, tid: u32, limit: Option<Duration>) -> io::Result<Self> {
        let (reported, report) = io::pipe()?;
        let _reader = reported.try_clone()?;
        let renewer = thread::Builder::new().name("lease".into()).spawn(move || {
            if let Some(reason) = keep(parking, Process(tid), &reported, limit) {
                status!("the debugger {reason}, so the thread that was held goes on");
            }
        })?;
        Ok(Self { report, _reader, renewer: Some(renewer) })
    }

    /// What a debugger writes to when its start-up commands are through.
    pub(super) fn report_path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.report.as_raw_fd()).into()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = nix::unistd::write(&self.report, b"\n");
        let _ = self.renewer.take().map(JoinHandle::join);
    }
}

/// Returns what the debugger has failed at, if it has.
fn keep(
    mut parking: Parking,
    thread: Process,
    reported: &PipeReader,
    limit: Option<Duration>,
) -> Option<String> {
    let (started, limit) = (Instant::now(), limit.unwrap_or(START_UP_PATIENCE));
    let tracer = || thread.status().ok()?.tracer();
    let (warden, mut has_attached) = (tracer(), false);
    loop {
        let mut sources = [PollFd::new(reported.as_fd(), PollFlags::POLLIN)];
        let is_through = poll(&mut sources, RENEWAL_PERIOD_MS) == Ok(1);
        if !parking.renew() {
            return None;
        }
        let is_attached = tracer().is_some_and(|tracer| Some(tracer) != warden);
        let has_left = has_attached && !is_attached;
        has_attached |= is_attached;
        let limit = if has_attached { limit } else { limit.min(ATTACH_PATIENCE) };
        let task = if has_attached { "taken over" } else { "attached" };
        if is_through || has_left {
            return Some(format!("has not {task}"));
        }
        if started.elapsed() >= limit {
            return Some(format!("has not {task} within {}", humantime::format_duration(limit)));
        }
    }
}
