//! The traps that breakpoints and watches need in the host.
//!
//! A breakpoint for one block is planted only while a worker is in that block, and one for one
//! work-item in a loop only during its turn. Otherwise each pass of each work-item would cost a trap.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use acctrace_helper::{Breakpoint, HostWatch, Outcome, Thread, Traps, Triple, Watch};

use super::{
    Pocl,
    code::Code,
    worker::{Turn, Worker},
};

const DEBUG_REGISTERS: usize = 4;

struct Armed {
    breakpoint: Breakpoint,
    code: Rc<Code>,
    copies: Vec<u64>,
    waits_for_turn: bool,
}

struct Watched {
    address: u64,
    pieces: Vec<HostWatch>,
    /// Set for private and local memory, which later blocks use anew.
    owner: Option<Thread>,
}

/// Where a worker was last found.
struct Seen {
    code: u64,
    block: Triple,
    thread: Option<Triple>,
}

#[derive(Default)]
pub(super) struct Wanted {
    breakpoints: Vec<Armed>,
    watches: Vec<Watched>,
    seen: HashMap<u32, Seen>,
    planted: (Vec<u64>, Vec<HostWatch>),
}

fn pieces(watch: &Watch) -> Vec<HostWatch> {
    let (mut address, end) = (watch.address, watch.address.saturating_add(watch.bytes));
    let next = || {
        let fits = |size: &u64| address.is_multiple_of(*size) && end - address >= *size;
        let size = [8, 4, 2, 1].into_iter().find(fits)?;
        address += size;
        Some(HostWatch { address: address - size, bytes: size as u8, reads: watch.reads })
    };
    std::iter::from_fn(next).take(DEBUG_REGISTERS + 1).collect()
}

impl Wanted {
    pub(super) fn note(&mut self, tid: u32, worker: Option<&Worker>) {
        match worker
            .filter(|it| it.turn != Turn::After && !it.code.returns().any(|at| at == it.pc()))
        {
            Some(worker) => {
                let (code, block, thread) = (worker.code.id, worker.block, worker.thread());
                self.seen.insert(tid, Seen { code, block, thread })
            }
            None => self.seen.remove(&tid),
        };
    }

    /// The address of the breakpoint that the worker has met.
    pub(super) fn breakpoint_of(&self, worker: &Worker) -> Option<u64> {
        let is_met = |Armed { breakpoint, copies, .. }: &&Armed| {
            copies.contains(&worker.pc())
                && breakpoint.block.is_none_or(|block| block == worker.block)
                && (worker.turn == Turn::Merged
                    || breakpoint.thread.is_none_or(|thread| Some(thread) == worker.thread()))
        };
        let met = self.breakpoints.iter().filter(is_met).map(|armed| armed.breakpoint.address);
        met.min_by_key(|address| *address != worker.pc())
    }

    pub(super) fn watch_of(&self, worker: &Worker, touched: &[HostWatch]) -> Option<u64> {
        let is_met = |watch: &&Watched| {
            watch.pieces.iter().any(|piece| touched.contains(piece))
                && watch.owner.is_none_or(|owner| worker.has(&owner))
        };
        self.watches.iter().find(is_met).map(|watch| watch.address)
    }

    fn add_addresses(&self, armed: &Armed, addresses: &mut BTreeSet<u64>) {
        let (Breakpoint { block, thread, .. }, code) = (&armed.breakpoint, &armed.code);
        let is_within = |it: &&Seen| it.code == code.id && block.is_none_or(|at| at == it.block);
        let within = || self.seen.values().filter(is_within);
        if block.is_some() {
            addresses.insert(code.entry());
            if within().next().is_none() {
                return;
            }
            addresses.extend(code.returns());
        }
        if let Some(kernel) = code.kernel.as_ref().filter(|_| armed.waits_for_turn) {
            addresses.extend(kernel.starts());
            if !within().any(|seen| seen.thread == *thread) {
                return;
            }
        }
        addresses.extend(&armed.copies);
    }
}

impl Pocl {
    pub(super) fn want(&mut self, traps: Traps) -> Outcome<()> {
        let workers = self.all_workers()?;
        let arm = |breakpoint: Breakpoint| {
            let address = breakpoint.address;
            let code = self.codes.at(address).filter(|code| !code.splits_an_instruction(address));
            let code =
                code.ok_or_else(|| format!("no instruction of a kernel starts at {address:#x}"))?;
            let kernel = code.kernel.as_ref();
            let waits_for_turn =
                breakpoint.thread.is_some() && kernel.is_some_and(|kernel| kernel.repeats(address));
            let copies = kernel.map_or(vec![address], |kernel| kernel.copies_of(address));
            Ok(Armed { breakpoint, code: code.clone(), copies, waits_for_turn })
        };
        let watch = |watch: &Watch| {
            // Its block may be over by the time that the set is sent again.
            let earlier = self.wanted.watches.iter().find(|it| it.address == watch.address);
            let is_reused = |owner: &Thread| {
                earlier.is_some_and(|earlier| earlier.owner == Some(*owner))
                    || workers.iter().any(|it| it.has(owner) && it.owns(&self.host, watch.address))
            };
            Watched {
                address: watch.address,
                pieces: pieces(watch),
                owner: watch.owner.filter(is_reused),
            }
        };
        let watches = Vec::from_iter(traps.watches.iter().map(watch));
        if watches.iter().map(|watch| watch.pieces.len()).sum::<usize>() > DEBUG_REGISTERS {
            return Err("the processor watches 4 aligned pieces of up to 8 bytes; watch less, or delete a watch".into());
        }
        let breakpoints = traps.breakpoints.into_iter().map(arm).collect::<Outcome<_>>()?;
        (self.wanted.breakpoints, self.wanted.watches) = (breakpoints, watches);
        self.plant()
    }

    pub(super) fn plant(&mut self) -> Outcome<()> {
        let runtime = self.runtime()?;
        let mut addresses = BTreeSet::from([runtime.dlsym, runtime.dlclose]);
        let is_loaded = |armed: &Armed| self.codes.all.iter().any(|it| it.id == armed.code.id);
        self.wanted.breakpoints.retain(is_loaded);
        for armed in &self.wanted.breakpoints {
            self.wanted.add_addresses(armed, &mut addresses);
        }
        addresses.extend(self.entering.iter().flat_map(|entering| entering.addresses(&runtime)));
        addresses.extend(self.stepping.iter().flat_map(|stepping| &stepping.awaited));
        addresses.extend(self.barred);
        let watches = self.wanted.watches.iter().flat_map(|watch| watch.pieces.clone()).collect();
        let all = (Vec::from_iter(addresses), watches);
        if all != self.wanted.planted {
            self.host.plant(&all.0, &all.1)?;
            self.wanted.planted = all;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_is_cut_into_aligned_pieces() {
        let all = pieces(&Watch { address: 6, bytes: 15, ..Watch::default() });
        let all = Vec::from_iter(all.iter().map(|piece| (piece.address, piece.bytes)));
        assert_eq!(all, [(6, 2), (8, 8), (16, 4), (20, 1)]);
    }
}
