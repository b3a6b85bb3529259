//! What the probes cost a thread on this host, and so what each process has paid.

use std::{path::Path, time::Instant};

use acctrace_abi::{Call, Cookie, Place};
use acctrace_model::sync::lock;
use acctrace_symbols::{PAGE, Process};
use foldhash::{HashMap, HashSet};

use crate::{Probes, sys};

const ROUNDS: usize = 9;
const CALLS: u32 = 200;
/// For the program, which the trial hardly runs, and for the caches that a trap leaves cold.
const MARGIN: f64 = 1.5;

#[derive(Debug, Clone, Copy)]
pub struct TrapCosts {
    /// At an instruction that the kernel emulates, as that of most entries.
    pub emulated_ns: f64,
    /// At one that it has to step, as at a return.
    pub stepped_ns: f64,
}

/// The traps that the daemon's probes have taken.
#[derive(Default)]
pub(crate) struct Traps {
    /// By pid and tid, the emulated and the stepped ones since the daemon last asked.
    counts: HashMap<(u32, u32), [u32; 2]>,
    /// Sites with the place of their probe in its page, which is the same in every process.
    stepped: HashSet<(u16, u64)>,
}

impl Traps {
    pub(crate) fn note_stepped(&mut self, entries: &[(u16, u64)]) {
        self.stepped.extend(entries.iter().map(|(site, address)| (*site, address % PAGE)));
    }

    pub(crate) fn count(&mut self, call: &Call, has_return: bool) {
        let is_stepped = self.stepped.contains(&(call.site, call.probe_address % PAGE));
        let counts = self.counts.entry((call.pid, call.tid)).or_default();
        counts[usize::from(is_stepped)] += 1;
        counts[1] += u32::from(has_return);
    }
}

impl Probes {
    /// Measures them on a function of this program.
    pub fn measure_costs(&self) -> Option<TrapCosts> {
        let [emulated_ns, stepped_ns] = sys::PROBED_PLACES.map(|offset| self.measure_at(offset));
        Some(TrapCosts { emulated_ns: emulated_ns? * MARGIN, stepped_ns: stepped_ns? * MARGIN })
    }

    fn measure_at(&self, offset: u64) -> Option<f64> {
        let (own, address) = (Process::own(), sys::be_probed as *const () as u64 + offset);
        let mapping = own.mappings().ok()?.into_iter().find(|it| it.range.contains(&address))?;
        // Nothing is awaited there, so nothing is recorded.
        let place = (address - mapping.range.start + mapping.offset, Cookie::at(Place::Exit, 0).0);
        let (path, pid) = (Path::new("/proc/self/exe"), Some(own.0));
        let _attachment = self.linker.link(false, path, &[place], pid, pid).ok()?;
        let mut rounds = [(); ROUNDS].map(|()| {
            let started = Instant::now();
            (0..CALLS).for_each(|_| sys::be_probed());
            started.elapsed() / CALLS
        });
        rounds.sort();
        Some(rounds[ROUNDS / 2].as_nanos() as f64)
    }

    /// By pid, what the daemon's probes have cost its busiest thread since the last call.
    pub fn take_costs(&self, costs: TrapCosts) -> impl Iterator<Item = (u32, f64)> + use<> {
        let mut paid = HashMap::<u32, f64>::default();
        for ((pid, _), [emulated, stepped]) in lock(&self.stream).traps.counts.drain() {
            let cost =
                f64::from(emulated) * costs.emulated_ns + f64::from(stepped) * costs.stepped_ns;
            paid.entry(pid).and_modify(|most| *most = most.max(cost)).or_insert(cost);
        }
        paid.into_iter()
    }
}
