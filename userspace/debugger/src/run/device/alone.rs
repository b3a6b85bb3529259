//! Runs the host or the device while the other stays stopped.

use std::time::{Duration, Instant};

use acctrace_ptrace::{Motion, Owner};
use acctrace_symbols::Process;

use crate::run::Runner;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Device,
}

pub(crate) struct Alone {
    pub(super) side: Side,
    /// The thread of the stop that it began with.
    pub(super) tid: u32,
    /// The host threads of the side that stays.
    held: Vec<u32>,
    pub(super) since: Instant,
    pub(super) duration: Option<Duration>,
}

impl Runner {
    pub(crate) fn is_alone(&self, side: Side) -> bool {
        self.alone.as_ref().is_some_and(|alone| alone.side == side)
    }

    /// Only this side is to go when the process is resumed. The device must be suspended.
    pub(crate) fn plan_alone(&mut self, side: Side, duration: Option<Duration>) {
        let Some((run, stop)) = self.device.as_ref().zip(self.links.stopped_process()) else {
            return;
        };
        let mut held = Process(self.pid).threads().unwrap_or_default();
        held.retain(|tid| {
            run.device.hardware.host_threads.contains(tid) == (side == Side::Host)
                && stop.registers(*tid).is_ok()
                && self.remote.warden.hold(self.pid, *tid).is_ok()
        });
        let name = if side == Side::Host { "host" } else { "device" };
        self.notes.push(format!("the {name} runs alone"));
        let (tid, since) = (stop.tid(), Instant::now());
        self.alone = Some(Alone { side, tid, held, since, duration });
    }

    /// Whether that thread has stayed where it was while the device ran alone.
    pub(crate) fn has_kept(&self, tid: u32) -> bool {
        self.alone
            .as_ref()
            .is_some_and(|alone| alone.side == Side::Device && alone.held.contains(&tid))
    }

    /// The terminal has sent SIGINT to the process too. Some thread must take it, for it to be
    /// kept from the program; it does so before it runs an instruction.
    pub(crate) fn let_ctrl_c_in(&mut self) {
        let has_it = |tid: u32, field| {
            let mask = Process(tid).status().ok().and_then(|status| status.mask(field));
            mask.is_some_and(|mask| mask >> (libc::SIGINT - 1) & 1 != 0)
        };
        let Some(alone) = self.alone.as_mut().filter(|_| has_it(self.pid, "ShdPnd")) else {
            return;
        };
        let workers = self.device.iter().flat_map(|run| &run.device.hardware.host_threads);
        let takes_it = |tid: &u32| !has_it(*tid, "SigBlk");
        if alone.side == Side::Host || workers.into_iter().any(takes_it) {
            return;
        }
        match alone.held.iter().position(takes_it) {
            Some(index) => self.remote.warden.release(alone.held.swap_remove(index)),
            None => self.interrupt(),
        }
    }

    /// A halt of one side's run is in the thread that it began with. Returns that thread.
    pub(in crate::run) fn after_ctrl_c(&mut self, tid: u32) -> u32 {
        let Some(alone) = self.alone.as_mut().filter(|alone| alone.side == Side::Device) else {
            return tid;
        };
        alone.held.extend(self.remote.warden.hold(self.pid, tid).ok().map(|()| tid));
        self.remote.warden.go(tid, Owner::Session, Motion::Free);
        alone.tid
    }

    pub(in crate::run) fn end_alone(&mut self) {
        let held = self.alone.take().into_iter().flat_map(|alone| alone.held);
        held.for_each(|tid| self.remote.warden.release(tid));
    }
}
