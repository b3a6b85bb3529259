//! Takes traps out after the warden was killed. A thread that meets one first still dies.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use acctrace_symbols::Process;

use crate::{
    Event,
    server::{Code, DebugRegisters, Original},
    sys::{self, Change},
    tracee::Tracee,
};

const STOP_PATIENCE: Duration = Duration::from_millis(100);

/// For each process that has had traps, where they may be.
#[derive(Default)]
pub(crate) struct Repairs(HashMap<u32, Vec<(u64, Original)>>);

impl Repairs {
    pub(crate) fn note(&mut self, pid: u32, sites: Vec<(u64, Original)>) {
        self.0.insert(pid, sites);
    }

    pub(crate) fn follow(&mut self, event: &Event) {
        match *event {
            Event::Forked { parent, pid } => {
                self.note(pid, self.0.get(&parent).cloned().unwrap_or_default())
            }
            Event::Executed { pid } | Event::Exited { pid } => drop(self.0.remove(&pid)),
            _ => {}
        }
    }

    pub(crate) fn carry_out(self) {
        for (pid, sites) in &self.0 {
            if let Ok(code) = Code::open(Process(*pid).live_thread()) {
                sites.iter().for_each(|(address, original)| code.restore(*address, *original));
            }
        }
        for pid in self.0.into_keys() {
            Process(pid).threads().into_iter().flatten().for_each(|tid| disarm(pid, tid));
        }
    }
}

fn disarm(pid: u32, tid: u32) {
    let started = Instant::now();
    // The dying warden closes its socket before it lets go of its threads.
    let seized = std::iter::repeat_with(|| Tracee::seize(pid, tid).ok())
        .take_while(|_| started.elapsed() < STOP_PATIENCE)
        .find_map(|seized| seized);
    let Some(mut tracee) = seized else { return };
    tracee.interrupt();
    while started.elapsed() < 2 * STOP_PATIENCE {
        if let Ok(Some((_, Change::Stopped(status)))) = sys::peek(Some(tid)) {
            tracee.on_stop(status);
            let _ = DebugRegisters::default().install(tid);
            tracee.detach();
            return;
        }
        thread::sleep(Duration::from_micros(20));
    }
}
