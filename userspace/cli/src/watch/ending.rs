//! The end of a watch: the target goes first, and a command is waited for.

use std::time::{Duration, Instant};

use acctrace_model::record::Record;
use acctrace_symbols::Process;
use acctrace_tracer::monotonic_ns;

use super::Watch;
use crate::{child::Child, keeper, printer::status, signals::Interruption};

/// Time for a command to die of a signal that was sent to its whole process group.
const SHARED_SIGNAL_GRACE: Duration = Duration::from_millis(50);
const QUIET_WAIT: Duration = Duration::from_secs(1);
const CHILD_POLL_PERIOD: Duration = Duration::from_millis(10);

impl Watch {
    /// Lets every thread go, removes the probes and prints the last records.
    pub(crate) fn detach(&mut self) {
        self.remote.detach();
        self.hits = self.hits();
        if self.probes.as_ref().is_some_and(|probes| probes.are_own) {
            keeper::start_if_needed(self.probed.iter().copied());
        }
        self.probes = None;
        self.print_pending();
    }

    /// Returns the command's status, or `own_status` when there is no command.
    pub(crate) fn finish(mut self, own_status: u8) -> anyhow::Result<u8> {
        self.detach();
        self.printer.flush();
        let mut failed = false;
        let mut report = |error: anyhow::Error| {
            status!("error: {error}");
            failed = true;
        };
        // The command may run for long, so the reason for giving up comes first.
        self.failure.take().map(&mut report);
        let status = self.child.take().map_or(own_status, |child| self.wait_for(child));
        self.printer.finish().unwrap_or_else(report);
        Ok(if status == 0 { failed.into() } else { status })
    }

    /// Of a process that has ended and was let go; the command, unless `pid` is another.
    pub(crate) fn exit_status(&mut self, pid: Option<u32>) -> Option<u8> {
        const EXIT_CODE_FIELD: usize = 52;
        let Some(child) = self.child.as_mut().filter(|it| pid.is_none_or(|pid| pid == it.pid()))
        else {
            // It is there until its parent has waited for it.
            let [code] = Process(pid?).stat_fields([EXIT_CODE_FIELD])?;
            return Some(if code & 0x7f == 0 {
                (code >> 8) as u8
            } else {
                128 + (code & 0x7f) as u8
            });
        };
        let started = Instant::now();
        while child.try_wait().is_none() && started.elapsed() < QUIET_WAIT {
            std::thread::sleep(CHILD_POLL_PERIOD);
        }
        child.try_wait()
    }

    /// Whether it is the process of `-p`, or the command.
    pub(crate) fn is_root(&self, pid: u32) -> bool {
        self.scope.base() == acctrace_agent::Scope::Tree(pid)
    }

    fn wait_for(&mut self, mut child: Child) -> u8 {
        let after_grace = |by: Interruption| (Instant::now() + SHARED_SIGNAL_GRACE, by.signal);
        // After the terminal's Ctrl-C the command may be shutting down, and is given its time.
        let mut leave = self.interrupted.filter(|by| !by.from_terminal).map(after_grace);
        let mut notice_at = Some(Instant::now() + QUIET_WAIT);
        loop {
            if let Some(status) = child.try_wait() {
                let (time_ns, pid) = (monotonic_ns(), child.pid());
                self.printer.record(&Record::Exit { time_ns, pid, status: Some(status.into()) });
                return status;
            }
            if let Some((_, signal)) = leave.filter(|(at, _)| Instant::now() >= *at) {
                status!("the command runs on as process {}", child.pid());
                return 128 + signal;
            }
            if notice_at.take_if(|at| Instant::now() >= *at).is_some() {
                status!("no longer watching; waiting for the command to exit");
            }
            if let Ok(by) = self.interruptions.recv_timeout(CHILD_POLL_PERIOD)
                && (self.interrupted.replace(by).is_some() || !by.from_terminal)
            {
                leave.get_or_insert(after_grace(by));
            }
        }
    }
}
