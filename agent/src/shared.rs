//! The agent for where a daemon runs: it borrows that one's probes.

use std::{
    net::Shutdown,
    os::{fd::AsFd as _, unix::net::UnixStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use acctrace_model::record::Record;
use acctrace_tracer::{SharedProbes, monotonic_ns, open_pidfd, raise_thread_priority};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{
    AgentError, ContainerId, EventQueue, Scope,
    workers::{HEARTBEAT_PERIOD, drain_until, spawn},
};

const FLUSH_PATIENCE: Duration = Duration::from_secs(5);
const BEATS_PER_CONTAINER_CHECK: u32 = 10;

/// Dropping it gives the probes back, and sends the last records.
pub struct SharedAgent {
    link: Arc<Link>,
    _running: Sender<()>,
}

struct Link {
    probes: SharedProbes,
    feed: UnixStream,
    events: EventQueue,
    flushed: Receiver<()>,
    /// The daemon reports the exit of the process that was named only if that has a runtime.
    has_root_exited: AtomicBool,
    is_leaving: AtomicBool,
}

impl SharedAgent {
    /// `feed` is what `Client::share` has given.
    pub fn start(
        scope: Scope,
        probes: SharedProbes,
        feed: UnixStream,
        events: EventQueue,
    ) -> Result<Self, AgentError> {
        let ((_running, ended), (tell_flushed, flushed)) =
            (crossbeam_channel::bounded(0), crossbeam_channel::bounded(2));
        drain_until(ended.clone(), &events)?;
        let (has_root_exited, is_leaving) = Default::default();
        let link = Arc::new(Link { probes, feed, events, flushed, has_root_exited, is_leaving });
        let (reader, beater) = (link.clone(), link.clone());
        spawn("feed", move || reader.read(scope.base(), &tell_flushed))?;
        spawn("heartbeat", move || beater.beat(scope.base(), &ended))?;
        // The daemon may have waited too long for a sign of life, and then holds no thread.
        link.flush();
        Ok(Self { link, _running })
    }
}

impl Link {
    fn read(&self, scope: Scope, flushed: &Sender<()>) {
        raise_thread_priority();
        self.probes.read(&self.feed, |record| match record {
            Some(Record::Exit { pid, .. }) if scope == Scope::Tree(pid) => {
                self.report_root_exit(pid)
            }
            Some(record) => self.events.push(record),
            None => _ = flushed.try_send(()),
        });
        self.report_loss();
    }

    fn report_loss(&self) {
        if !self.is_leaving.swap(true, SeqCst) {
            self.events.fail(AgentError::DaemonLost);
        }
    }

    fn report_root_exit(&self, pid: u32) {
        if !self.has_root_exited.swap(true, SeqCst) {
            self.events.push(Record::Exit { time_ns: monotonic_ns(), pid, status: None });
        }
    }

    fn flush(&self) {
        let _ = self.probes.flush().then(|| self.flushed.recv_timeout(FLUSH_PATIENCE));
    }

    fn beat(&self, scope: Scope, ended: &Receiver<()>) {
        raise_thread_priority();
        let root = if let Scope::Tree(pid) = scope { open_pidfd(pid).ok() } else { None };
        let has_exited = || {
            root.as_ref().is_none_or(|root| {
                poll(&mut [PollFd::new(root.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
                    == Ok(1)
            })
        };
        let (mut beats, mut is_over) = (0u32, false);
        while ended.recv_timeout(HEARTBEAT_PERIOD) == Err(RecvTimeoutError::Timeout) {
            if !self.probes.heartbeat() {
                return self.report_loss();
            }
            beats = (beats + 1) % BEATS_PER_CONTAINER_CHECK;
            match scope {
                Scope::Tree(pid) if !is_over && has_exited() => {
                    self.flush();
                    self.report_root_exit(pid);
                }
                Scope::Container(id)
                    if !is_over && beats == 0 && ContainerId::find(&id.to_string()).is_err() =>
                {
                    self.flush();
                    let (time_ns, container) = (monotonic_ns(), id.to_string());
                    self.events.push(Record::ContainerExit { time_ns, container });
                }
                _ => continue,
            }
            is_over = true;
        }
    }
}

impl Drop for SharedAgent {
    fn drop(&mut self) {
        let Link { feed, events, is_leaving, .. } = &*self.link;
        if !is_leaving.swap(true, SeqCst) {
            self.link.flush();
        }
        self.link.probes.leave();
        let _ = feed.shutdown(Shutdown::Both);
        events.finish();
        events.report_losses();
    }
}
