//! Run control of a process's waves.

mod abilities;
mod attaching;
mod entering;
mod events;
mod leaving;
mod moving;
mod notifier;
mod reports;
mod stepping;
mod traps;
mod watches;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Instant,
};

use acctrace_helper::{Breakpoint, Event, Host, Outcome};

pub(super) use self::abilities::Debugger;
use self::{
    entering::Entering, leaving::Legacy, moving::SingleStep, notifier::Notifier, reports::Hit,
    stepping::Stepping, watches::Watches,
};
use super::{
    ffi::{All, abi::*},
    gpu::Gpu,
};

struct Live {
    host: Host,
    gpu: Gpu,
    notifier: Notifier,
    run: Run,
}

#[derive(Default)]
struct Run {
    /// By address.
    breakpoints: HashMap<u64, Vec<Breakpoint>>,
    watches: Watches,
    entering: Option<Entering>,
    stepping: Option<Stepping>,
    /// The waves that execute one instruction.
    single_steps: HashMap<u64, SingleStep>,
    /// The waves that pass a breakpoint at their address, and those of them whose hit is unreported.
    passing: BTreeSet<u64>,
    unreported: BTreeSet<u64>,
    /// What waves may have to report, if it is still wanted by then.
    hits: VecDeque<(u64, Hit)>,
    /// What is to be reported first.
    news: VecDeque<Event>,
    /// The library's events that hold a thread of the runtime until they are processed.
    loader_events: Vec<u64>,
    planted: Vec<u64>,
    legacy: Legacy,
    is_leaving: bool,
    /// Something has been reported, and nothing goes on until `resume`.
    is_paused: bool,
    /// The queues stay off the hardware between requests.
    is_suspended: bool,
    /// New waves stop before their first instruction, and are not listed.
    holds_new_waves: bool,
    /// A fault has been reported, and further ones take their course with it.
    is_doomed: bool,
    until_idle: bool,
    last_look: Option<Instant>,
}

impl Live {
    /// The library takes a queue off the hardware for each call about one of its waves, unless it
    /// is told to leave it off.
    fn batch<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.gpu.session.set_progress(PROGRESS_NO_FORWARD)?;
        let result = work(self);
        if !self.run.is_suspended {
            self.gpu.session.set_progress(PROGRESS_NORMAL)?;
        }
        self.notifier.tick(self.awaits_idle());
        result.and_then(|value| self.plant_in_host().map(|()| value))
    }

    /// With all queues saved, which also flushes the GPU's caches of code and data.
    fn off_the_hardware<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.batch(|live| {
            live.gpu.session.list(All::Waves)?;
            work(live)
        })
    }

    fn holds_waves(&self) -> bool {
        self.run.holds_new_waves || !self.gpu.waves.is_empty()
    }

    fn plant_in_host(&mut self) -> Outcome<()> {
        let loader = self.gpu.session.host_breakpoints().into_iter().map(|(_, address)| address);
        let launcher = self.run.entering.as_ref().and_then(Entering::return_address);
        let wanted = Vec::from_iter(loader.chain(launcher));
        if wanted != self.run.planted {
            self.host.plant(&wanted, &[])?;
            self.run.planted = wanted;
        }
        Ok(())
    }
}
