//! Which host and clock the current trace belongs to, and what its processes are called.

use std::fmt::Write as _;

use crate::{
    event::{Header, RuntimeLoad},
    table::Table,
};

pub(crate) const MAX_PROCESSES: usize = 20_000;

/// The same pid on two hosts is two processes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct ProcessId {
    pub(crate) host: usize,
    pub(crate) pid: u32,
}

#[derive(Default)]
pub(crate) struct Source {
    hosts: Table<Box<str>, (), MAX_PROCESSES, { 2 << 20 }>,
    host: usize,
    to_wall_clock: i128,
    names: Table<ProcessId, String, MAX_PROCESSES>,
}

impl Source {
    pub(crate) fn begin(&mut self, header: &Header) {
        self.host = self.hosts.intern(&header.host).unwrap_or(usize::MAX);
        self.to_wall_clock = i128::from(header.unix_time_ns) - i128::from(header.time_ns);
    }

    pub(crate) fn note_name(&mut self, load: &RuntimeLoad<'_>) {
        if let Some(number) = self.names.number_of(self.process(load.pid)) {
            *self.names.value_mut(number) = load.process.chars().take(64).collect();
        }
    }

    pub(crate) fn wall_clock(&self, time_ns: u64) -> u64 {
        (i128::from(time_ns) + self.to_wall_clock).clamp(0, i64::MAX.into()) as u64
    }

    pub(crate) fn process(&self, pid: u32) -> ProcessId {
        ProcessId { host: self.host, pid }
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().map(|(host, ())| &**host).filter(|host| !host.is_empty())
    }

    pub(crate) fn host_of(&self, process: ProcessId) -> Option<&str> {
        let host = (process.host < self.hosts.len()).then(|| &**self.hosts.key(process.host));
        host.filter(|host| !host.is_empty())
    }

    pub(crate) fn name_of(&self, process: ProcessId) -> Option<&str> {
        self.names.find(&process).map(|number| self.names.value(number).as_str())
    }

    /// `python (pid 42, rank 0, node1)`, as far as those are known.
    pub(crate) fn label(&self, process: ProcessId, rank: Option<u32>) -> String {
        let name = self.name_of(process).unwrap_or("process");
        let mut label = format!("{name} (pid {}", process.pid);
        if let Some(rank) = rank {
            let _ = write!(label, ", rank {rank}");
        }
        if let Some(host) = self.host_of(process) {
            let _ = write!(label, ", {host}");
        }
        label + ")"
    }
}
