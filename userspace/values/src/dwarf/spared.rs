//! Registers that a callee may overwrite by the ABI, but that gcc knows it to leave alone.

use super::Die;
use crate::{Scope, error::Result, storage::Piece};

/// The general registers and `xmm0` to `xmm5`. An `ms_abi` callee may save the rest unseen.
const LAST_REGISTER: u16 = 22;
const MAX_LEVEL: usize = 64;

impl Scope<'_> {
    /// A register that the debug information names.
    pub(super) fn described_register(&self, number: u16) -> Result<Vec<Piece>> {
        self.dwarf_register(number).or_else(|error| {
            let innermost = (number <= LAST_REGISTER).then(|| self.innermost_sparing(number));
            let innermost = innermost
                .flatten()
                .filter(|_| self.machine.lanes().is_none() && self.is_call_tracked());
            self.in_frame(innermost.ok_or(error)?).dwarf_register(number)
        })
    }

    /// The innermost frame, if all that lies between are plain calls within this unit, none of
    /// which has saved the register. gcc knows nothing of other code.
    fn innermost_sparing(&self, number: u16) -> Option<usize> {
        let level =
            Some(self.activation()?.level).filter(|level| (1..=MAX_LEVEL).contains(level))?;
        let (inner, unit) = (&self.stack.entries[..=self.frame], self.unit()?);
        let is_spared = inner.iter().filter_map(|entry| entry.activation).all(|each| {
            let is_saved = each.level > 0
                && each.registers.0.get(usize::from(number)).is_some_and(Option::is_some);
            let is_known = each.level == level
                || Die::unit_at(&unit.module, each.at.lookup_address)
                    .is_some_and(|other| other.id() == unit.id());
            is_known && !is_saved && !each.is_signal_frame && !each.is_guess
        });
        inner.iter().position(|entry| entry.activation.is_some()).filter(|_| is_spared)
    }

    /// Where gcc has tracked variables it describes calls too, and it ends the range of a register
    /// that a call overwrites before that call's last byte, at which outer frames are looked up.
    fn is_call_tracked(&self) -> bool {
        self.unit().is_some_and(Die::is_by_gcc) && self.call_site().is_ok()
    }
}
