//! Writes breakpoint instructions into the device's code, and takes them out.

use std::collections::{BTreeSet, HashMap};

use acctrace_helper::{Event, Outcome, Traps};

use super::Live;
use crate::helper::ffi::Whose;

impl Live {
    pub(super) fn set_traps(&mut self, traps: Traps) -> Outcome<()> {
        // Hits so far are those of the watchpoints so far.
        self.take_events()?;
        let mut breakpoints = HashMap::<_, Vec<_>>::new();
        for breakpoint in traps.breakpoints {
            self.check_place(breakpoint.address)?;
            breakpoints.entry(breakpoint.address).or_default().push(breakpoint);
        }
        let earlier = std::mem::replace(&mut self.run.breakpoints, breakpoints);
        if let Err(reason) = self.patch().and_then(|()| self.set_watches(traps.watches)) {
            self.run.breakpoints = earlier;
            return self.patch().and(Err(reason));
        }
        self.judge_again();
        Ok(())
    }

    /// Anywhere else, the trap would change the program's data, or an instruction's operand.
    fn check_place(&self, address: u64) -> Outcome<()> {
        if self.gpu.patches.contains_key(&address) {
            return Ok(());
        }
        let function = self.gpu.function_at(address);
        function.ok_or_else(|| format!("{address:#x} is in no function of the device"))?;
        let inside = || format!("no instruction begins at {address:#x}");
        self.gpu.begins_instruction(address).then_some(()).ok_or_else(inside)
    }

    /// Brings the code in line with the breakpoints and the launch to enter.
    pub(super) fn patch(&mut self) -> Outcome<()> {
        let starts = self.run.entering.iter().flat_map(|entering| entering.starts.keys());
        let wanted = BTreeSet::from_iter(self.run.breakpoints.keys().chain(starts).copied());
        let (known, size) =
            (BTreeSet::from_iter(self.gpu.patches.keys().copied()), self.gpu.trap.len());
        for address in known.difference(&wanted) {
            self.unpatch(*address)?;
        }
        for address in wanted.difference(&known) {
            let saved = self.gpu.session.read(Whose::GLOBAL, *address, size as u64)?;
            if saved.len() < size {
                return Err(format!("the device's code at {address:#x} cannot be read"));
            }
            self.gpu.patches.insert(*address, saved);
        }
        // A trap is written only once acctrace knows how to undo it.
        self.bequeath()?;
        let mut new = wanted.difference(&known);
        new.try_for_each(|address| self.gpu.session.write(Whose::GLOBAL, *address, &self.gpu.trap))
    }

    /// The runtime may have freed the code, and have used its memory for something else.
    fn unpatch(&mut self, address: u64) -> Outcome<()> {
        let Some(saved) = self.gpu.patches.get(&address) else { return Ok(()) };
        if self.gpu.session.read(Whose::GLOBAL, address, saved.len() as u64)? == self.gpu.trap {
            self.gpu.session.write(Whose::GLOBAL, address, saved)?;
        }
        self.gpu.patches.remove(&address);
        Ok(())
    }

    pub(super) fn give_up_trap(&mut self, address: u64) -> Outcome<()> {
        let text =
            format!("warning: no wave can pass a breakpoint at {address:#x}, so it is taken out");
        self.run.news.push_back(Event::Note { text });
        self.run.breakpoints.remove(&address);
        self.unpatch(address)
    }
}
