//! The processor's four address comparators.

use crate::{Watch, sys};

const STATUS: usize = 6;
const CONTROL: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// Traps before the instruction, and so before a uprobe on it.
    Code(u64),
    Data(Watch),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct DebugRegisters([Option<Slot>; 4]);

impl Slot {
    pub(super) fn address(self) -> u64 {
        let (Self::Code(address) | Self::Data(Watch { address, .. })) = self;
        address
    }

    /// Its access and length fields.
    fn condition(self) -> u64 {
        let Self::Data(Watch { bytes, reads, .. }) = self else { return 0 };
        let length = if bytes == 8 { 0b10 } else { u64::from(bytes) - 1 };
        length << 2 | if reads { 0b11 } else { 0b01 }
    }
}

impl DebugRegisters {
    /// False when all are taken.
    pub(super) fn add(&mut self, slot: Slot) -> bool {
        let free = self.0.iter_mut().find(|each| each.is_none_or(|taken| taken == slot));
        free.map(|free| *free = Some(slot)).is_some()
    }

    pub(super) fn slots(self) -> impl Iterator<Item = Slot> {
        self.0.into_iter().flatten()
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn install(self, tid: u32) -> nix::Result<()> {
        // The kernel checks each address against the length that is set, so all are off first.
        sys::set_debug_register(tid, CONTROL, 0)?;
        let mut control = 0;
        for (number, slot) in self.slots().enumerate() {
            sys::set_debug_register(tid, number, slot.address())?;
            control |= 1 << (2 * number) | slot.condition() << (16 + 4 * number);
        }
        if control == 0 { Ok(()) } else { sys::set_debug_register(tid, CONTROL, control) }
    }

    /// Those that caused the thread's latest trap.
    pub(super) fn take_hits(self, tid: u32) -> Vec<Slot> {
        let status = (!self.is_empty()).then(|| sys::debug_register(tid, STATUS).ok()).flatten();
        let hit = |(number, slot)| (status? >> number & 1u64 != 0).then_some(slot);
        let hits: Vec<_> = self.slots().enumerate().filter_map(hit).collect();
        if !hits.is_empty() {
            let _ = sys::set_debug_register(tid, STATUS, 0);
        }
        hits
    }
}
