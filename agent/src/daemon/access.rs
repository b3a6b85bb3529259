//! Who may see which process: the kernel's rules for reading one with ptrace.

use std::{
    io,
    os::{
        fd::{AsFd as _, OwnedFd},
        unix::fs::MetadataExt as _,
    },
};

use acctrace_symbols::{CAP_SYS_PTRACE, Process};
use acctrace_tracer::{exit_status_of, open_pidfd};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Places in `/proc/PID/stat`.
const START_TIME: usize = 22;
const EXIT_CODE: usize = 52;

/// One process, whatever becomes of its pid.
pub(super) struct Handle {
    pub(super) pid: u32,
    pub(super) start_ticks: u64,
    pidfd: OwnedFd,
}

impl Handle {
    pub(super) fn open(pid: u32) -> io::Result<Self> {
        let pidfd = open_pidfd(pid)?;
        let [start_ticks] =
            Process(pid).stat_fields([START_TIME]).ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { pid, start_ticks, pidfd })
    }

    pub(super) fn exit_poll(&self) -> PollFd<'_> {
        PollFd::new(self.pidfd.as_fd(), PollFlags::POLLIN)
    }

    pub(super) fn has_exited(&self) -> bool {
        poll(&mut [self.exit_poll()], PollTimeout::ZERO) != Ok(0)
    }

    /// What `look` finds in `/proc`, if the pid was this process's all along.
    fn confirmed<T>(&self, look: impl FnOnce(Process) -> Option<T>) -> Option<T> {
        look(Process(self.pid).live_thread()).filter(|_| !self.has_exited())
    }

    /// As `wait` gives it, of a process that has exited.
    pub(super) fn exit_status(&self) -> Option<i32> {
        let zombie = Process(self.pid).stat_fields([START_TIME, EXIT_CODE]);
        let own = zombie.filter(|[start, _]| *start == self.start_ticks);
        own.map(|[_, status]| status as i32).or_else(|| exit_status_of(self.pidfd.as_fd()))
    }

    /// `None` once it has exited.
    pub(super) fn rights(&self) -> Option<Rights> {
        self.confirmed(|thread| {
            let status = thread.status().ok()?;
            let only = |name| {
                let mut ids = status.field(name)?.split_whitespace().take(3);
                ids.next().filter(|real| ids.all(|other| other == *real))?.parse::<u32>().ok()
            };
            // The entries of a process that is not dumpable are root's.
            let entries_owner = thread.entry("mem").metadata().ok()?.uid();
            let owner = only("Uid").zip(only("Gid")).filter(|(user, _)| *user == entries_owner);
            let is_plain = status.mask("CapPrm")? == 0;
            Some(Rights { reader: owner.filter(|_| is_plain).map(Into::into) })
        })
    }
}

pub(super) struct Rights {
    /// The user and group that may trace it without privileges.
    pub(super) reader: Option<[u32; 2]>,
}

/// The other end of a connection, as it was when it connected.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    /// `None` in another user namespace, from which nobody may trace a process of ours.
    ids: Option<[u32; 2]>,
    pub(super) sees_all: bool,
}

impl Peer {
    pub(super) fn new(pid: Option<i32>, ids: [u32; 2]) -> Result<Self, &'static str> {
        const ELSEWHERE: &str = "you are in another PID namespace than the daemon, where pids \
                                 mean other processes; run acctrace on the host, or with hostPID";
        let handle = Handle::open(pid.unwrap_or(0) as u32).or(Err(ELSEWHERE))?;
        let judge = |peer: Process| {
            let status = peer.status().ok()?;
            let is_with_us = |kind: &str| {
                let namespace = |of: Process| std::fs::read_link(of.entry(kind)).ok();
                namespace(peer).is_some_and(|it| Some(it) == namespace(Process::own()))
            };
            // Another user could have gained capabilities since, by executing a program.
            let may_trace = status.mask("CapEff")? >> CAP_SYS_PTRACE & 1 != 0;
            let ids = Some(ids).filter(|_| is_with_us("ns/user"));
            is_with_us("ns/pid")
                .then_some(Self { ids, sees_all: may_trace && matches!(ids, Some([0, _])) })
        };
        handle.confirmed(judge).ok_or(ELSEWHERE)
    }

    /// At all. Holding a thread in a probe is a kind of attach.
    pub(super) fn may_attach(self) -> bool {
        self.sees_all || acctrace_ptrace::yama_level() < 2
    }

    pub(super) fn may_read(self, reader: Option<[u32; 2]>) -> bool {
        self.sees_all || reader.is_some() && reader == self.ids
    }

    pub(super) fn may_see(self, process: &Handle) -> bool {
        self.sees_all || process.rights().is_some_and(|rights| self.may_read(rights.reader))
    }
}
