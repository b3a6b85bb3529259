//! The device target on PoCL, which runs kernels as host code on host threads.
//!
//! A thread that is inside a kernel is a warp, and its lanes are all work-items of its block. They
//! take turns. docs/pocl.md has the model as users see it.

mod code;
mod control;
mod entering;
mod inspect;
mod lanes;
mod loading;
mod registers;
mod runtime;
mod stepping;
mod traps;
mod worker;

use std::{
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use acctrace_helper::{Host, HostTrap, Outcome};

use self::{
    entering::Entering, loading::Codes, runtime::Runtime, stepping::Stepping, traps::Wanted,
    worker::Worker,
};

pub(super) struct Pocl {
    host: Host,
    /// Found by `attach`.
    runtime: Option<Rc<Runtime>>,
    codes: Codes,
    /// The pthread driver's threads, and all that have been looked at to find them.
    pool: Vec<u32>,
    examined: Vec<u32>,
    /// Who is inside a kernel, as far as that has been asked at this stop.
    workers: HashMap<u32, Option<Rc<Worker>>>,
    wanted: Wanted,
    entering: Option<Entering>,
    stepping: Option<Stepping>,
    /// From an entry or a step until the device runs freely, no worker begins a block of this code.
    barred: Option<u64>,
    /// Threads that have trapped, and wait until it is decided what that means.
    held: VecDeque<HostTrap>,
    /// The trap of the last event. Its thread waits for `resume`.
    reported: Option<HostTrap>,
    is_stopped: bool,
    /// The thread and address of each fault that has been reported. A handler may let it recur.
    faults: Vec<(u32, u64)>,
}

impl Pocl {
    pub(super) fn new(host: Host) -> Self {
        let (runtime, codes, pool, examined, workers, wanted) = Default::default();
        let (entering, stepping, held, reported, is_stopped) = Default::default();
        Self {
            host,
            runtime,
            codes,
            pool,
            examined,
            workers,
            wanted,
            entering,
            stepping,
            held,
            reported,
            is_stopped,
            faults: Vec::new(),
            barred: None,
        }
    }

    fn runtime(&self) -> Outcome<Rc<Runtime>> {
        self.runtime.clone().ok_or_else(|| "'attach' has not succeeded".into())
    }

    /// Of a thread that stands still. `pc` saves work, where it is known.
    fn worker(&mut self, tid: u32, pc: Option<u64>) -> Outcome<Option<Rc<Worker>>> {
        if let Some(known) = self.workers.get(&tid) {
            return Ok(known.clone());
        }
        let worker = Worker::find(&self.host, &*self.runtime()?, &self.codes.all, tid, pc)?;
        let worker = worker.map(Rc::new);
        self.wanted.note(tid, worker.as_deref());
        self.workers.insert(tid, worker.clone());
        Ok(worker)
    }

    /// All that stand still. One whose stack is damaged is left to the host target.
    fn all_workers(&mut self) -> Outcome<Vec<Rc<Worker>>> {
        let stopped = self.host.threads()?.into_iter().filter(|thread| thread.stopped);
        Ok(stopped.filter_map(|thread| self.worker(thread.tid, None).ok()?).collect())
    }
}
