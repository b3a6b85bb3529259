//! The processes that are followed, each until it exits.

use std::{
    collections::{HashMap, HashSet},
    os::fd::{AsFd as _, OwnedFd},
};

use acctrace_symbols::Process;
use acctrace_tracer::{monotonic_ns, open_pidfd};
use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::epoll::Epoll,
};

use crate::discovery::listen;

struct Member {
    /// `None` for one that had gone already. It stays until its children are known.
    pidfd: Option<OwnedFd>,
    forked_ns: Option<u64>,
    followed_ns: u64,
}

#[derive(Default)]
pub(crate) struct Members(HashMap<u32, Member>);

impl Members {
    pub(crate) fn contains(&self, pid: u32) -> bool {
        self.0.contains_key(&pid)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `epoll` will report the exit, with the pid as its token.
    pub(crate) fn follow(&mut self, pid: u32, forked_ns: Option<u64>, epoll: &Epoll) {
        self.0.entry(pid).or_insert_with(|| Member {
            pidfd: open_pidfd(pid).ok().filter(|pidfd| listen(epoll, pidfd, pid.into()).is_ok()),
            forked_ns,
            followed_ns: monotonic_ns(),
        });
    }

    pub(crate) fn remove(&mut self, pid: u32) {
        self.0.remove(&pid);
    }

    /// Those whose exit `epoll` will not report.
    pub(crate) fn gone(&self) -> Vec<u32> {
        self.0.iter().filter(|(_, member)| member.pidfd.is_none()).map(|(pid, _)| *pid).collect()
    }

    pub(crate) fn has_exited(&self, pid: u32) -> bool {
        self.0.get(&pid).is_some_and(|member| {
            member.pidfd.as_ref().is_none_or(|pidfd| {
                poll(&mut [PollFd::new(pidfd.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
                    == Ok(1)
            })
        })
    }

    /// Whether a fork at `time_ns` gave a member's pid to another process.
    pub(crate) fn is_reused(&self, pid: u32, time_ns: u64) -> bool {
        self.0.get(&pid).is_some_and(|member| match member.forked_ns {
            Some(forked_ns) => forked_ns < time_ns,
            // A process shows in /proc just before its fork is reported.
            None => member.followed_ns < time_ns && self.has_exited(pid),
        })
    }

    pub(crate) fn descendants_among(&self, pids: &[u32]) -> Vec<u32> {
        descendants_among(self.0.keys().copied().collect(), pids)
    }
}

/// Those of `pids` that are in `found` or descend from one that is. An orphan has lost its parent,
/// but all processes of a session descend from its leader.
pub(crate) fn descendants_among(mut found: HashSet<u32>, pids: &[u32]) -> Vec<u32> {
    let mut offspring: HashMap<u32, Vec<u32>> = HashMap::new();
    for &pid in pids {
        for ancestor in Process(pid).parent_and_session().into_iter().flatten() {
            offspring.entry(ancestor).or_default().push(pid);
        }
    }
    let mut unvisited: Vec<_> = found.iter().copied().collect();
    while let Some(pid) = unvisited.pop() {
        let children = offspring.remove(&pid).unwrap_or_default();
        unvisited.extend(children.into_iter().filter(|child| found.insert(*child)));
    }
    pids.iter().copied().filter(|pid| found.contains(pid)).collect()
}
