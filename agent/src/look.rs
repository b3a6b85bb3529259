//! Why a process is to be looked at, and the queue of those that wait for it.

use std::{any::Any, collections::VecDeque};

use acctrace_model::backend::Backend;

/// A runtime's code was mapped.
pub(crate) struct Load {
    pub(crate) time_ns: u64,
    pub(crate) address: u64,
    pub(crate) backend: &'static Backend,
    /// The process waits in its loader, and has not run the code.
    pub(crate) held: bool,
}

#[derive(Default)]
pub(crate) struct Look {
    pub(crate) loads: Vec<Load>,
    /// The fork or exec since which the process has had its memory, or 0.
    pub(crate) began_ns: u64,
    /// The process has its parent's runtime without the probes, and has executed nothing since.
    pub(crate) inherited: bool,
    /// The process has mapped a dynamic loader that may have no probes.
    pub(crate) new_loader: bool,
    /// Threads that go on when the look is over.
    pub(crate) paused: Vec<Box<dyn Any>>,
}

#[derive(Default)]
pub(crate) struct Looks(VecDeque<(u32, Look)>);

impl Looks {
    pub(crate) fn at(&mut self, pid: u32) -> &mut Look {
        let index = self.0.iter().position(|(each, _)| *each == pid).unwrap_or_else(|| {
            self.0.push_back((pid, Look::default()));
            self.0.len() - 1
        });
        &mut self.0[index].1
    }

    pub(crate) fn contains(&self, pid: u32) -> bool {
        self.0.iter().any(|(each, _)| *each == pid)
    }

    pub(crate) fn cancel(&mut self, pid: u32) {
        self.0.retain(|(each, _)| *each != pid);
    }

    pub(crate) fn pop(&mut self) -> Option<(u32, Look)> {
        self.0.pop_front()
    }
}
