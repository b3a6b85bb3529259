//! The table of kernels, with a quick way from a launch to its row.

use std::{collections::HashMap, sync::Arc};

use acctrace_model::kernel::Kernel;

use super::rows::{KernelRow, Meter, ProcessRow, Shape, Subject};

pub(super) const MAX_KERNELS: usize = 16 * 1024;
/// Rows of idle kernels give way beyond this, or a program that keeps compiling would fill it.
const CROWDED: usize = MAX_KERNELS * 3 / 4;

/// A kernel keeps its row when it is loaded again under another handle.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Symbol(String),
    Unnamed(u64),
    Graph(u64),
}

impl Identity {
    fn of(subject: &Subject) -> Self {
        match subject {
            Subject::Kernel(kernel, handle) => kernel
                .name()
                .map_or(Self::Unnamed(*handle), |name| Self::Symbol(name.symbol.clone())),
            Subject::Graph(_, handle) => Self::Graph(*handle),
        }
    }
}

/// Where a launch is counted.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Row(usize),
    NoRoom,
    Unwanted,
}

#[derive(Default)]
pub(super) struct Kernels {
    pub(super) rows: Vec<KernelRow>,
    by_identity: HashMap<(u32, Identity), usize>,
    /// By pid, address and handle, so that no launch hashes a name. Holding the kernel keeps its
    /// address from being reused.
    shortcuts: HashMap<(u32, usize, u64), (Arc<Kernel>, Place)>,
    last_id: u64,
}

impl Kernels {
    pub(super) fn place_kernel(
        &mut self,
        process: &ProcessRow,
        kernel: &Arc<Kernel>,
        handle: u64,
        is_wanted: impl FnOnce() -> bool,
    ) -> Place {
        let key = (process.pid, Arc::as_ptr(kernel).addr(), handle);
        if let Some((_, place)) = self.shortcuts.get(&key) {
            return *place;
        }
        let place = match is_wanted() {
            true => self.place(process, Subject::Kernel(kernel.clone(), handle)),
            false => Place::Unwanted,
        };
        if self.shortcuts.len() == 4 * MAX_KERNELS {
            self.shortcuts.clear();
        }
        self.shortcuts.insert(key, (kernel.clone(), place));
        place
    }

    pub(super) fn place(&mut self, process: &ProcessRow, subject: Subject) -> Place {
        let key = (process.pid, Identity::of(&subject));
        if let Some(index) = self.by_identity.get(&key) {
            return Place::Row(*index);
        }
        if self.rows.len() == MAX_KERNELS {
            return Place::NoRoom;
        }
        self.last_id += 1;
        self.by_identity.insert(key, self.rows.len());
        self.rows.push(KernelRow {
            id: self.last_id,
            pid: process.pid,
            process: process.process.clone(),
            exited: false,
            subject,
            launches: Meter::default(),
            last_shape: Shape::default(),
            shapes: Vec::new(),
        });
        Place::Row(self.rows.len() - 1)
    }

    /// Returns how many launches the removed rows had counted.
    pub(super) fn remove(&mut self, mut is_gone: impl FnMut(&KernelRow) -> bool) -> u64 {
        let removed = self.rows.extract_if(.., |row| is_gone(row));
        let launches = removed.map(|row| row.launches.count).sum();
        if self.rows.len() != self.by_identity.len() {
            let keys = self.rows.iter().map(|row| (row.pid, Identity::of(&row.subject)));
            self.by_identity = keys.zip(0..).collect();
            self.shortcuts.clear();
        }
        launches
    }

    /// Removes the rows that have been idle longest, and returns their launches.
    pub(super) fn make_room(&mut self) -> u64 {
        let excess = self.rows.len().saturating_sub(CROWDED);
        if excess == 0 {
            return 0;
        }
        let mut idle: Vec<_> = self.rows.iter().map(|row| row.launches.idle_intervals).collect();
        let least = (*idle.select_nth_unstable_by(excess - 1, |a, b| b.cmp(a)).1).max(1);
        let mut tied = excess - idle.iter().filter(|each| **each > least).count();
        self.remove(|row| {
            let is_tied = row.launches.idle_intervals == least && tied > 0;
            tied -= usize::from(is_tied);
            is_tied || row.launches.idle_intervals > least
        })
    }
}
