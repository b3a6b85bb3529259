//! The threads of a core.

use std::collections::HashMap;

use acctrace_model::target::Thread;

use super::notes::CoreThread;
use crate::{
    About,
    elf::STATUS_REGISTERS,
    format::Records,
    thread::{SavedThread, Threads, registers},
};

#[derive(Default)]
pub(super) struct CoreThreads {
    pub(super) saved: Threads,
    /// Where each thread's vector registers are in the file, and their size.
    pub(super) vectors: HashMap<u32, (u64, u64)>,
}

impl CoreThreads {
    /// The main thread comes first. A core does not name threads, so all have the process's name.
    pub(super) fn plain(noted: &[CoreThread], about: &About) -> Self {
        let mut noted: Vec<_> = noted.iter().collect();
        noted.sort_by_key(|thread| (thread.status.tid != about.pid, thread.status.tid));
        let mut threads = Self::default();
        for CoreThread { status, vectors } in noted {
            let place = |name: &str| STATUS_REGISTERS.iter().position(|each| *each == name);
            let saved = SavedThread {
                thread: Thread { tid: status.tid, name: about.name.clone(), running: None },
                registers: registers(|name| Some(status.registers[place(name)?])),
                vectors: None,
            };
            if threads.saved.add(saved) {
                threads.vectors.extend(vectors.map(|place| (status.tid, place)));
            }
        }
        threads
    }

    /// Our own note has the names, the ids that the host knew, and the threads that were running.
    pub(super) fn described(noted: &[CoreThread], ours: Records) -> Self {
        let places: HashMap<_, _> =
            noted.iter().filter_map(|thread| Some((thread.status.tid, thread.vectors?))).collect();
        let vectors = (ours.core_ids.iter())
            .filter_map(|(tid, core_tid)| Some((*tid, *places.get(core_tid)?)))
            .collect();
        Self { saved: ours.threads, vectors }
    }
}
