//! Leaves the device as it was found: at a detach, and after a helper that was killed.

use std::{collections::BTreeMap, time::Duration};

use acctrace_helper::Outcome;
use serde::{Deserialize, Serialize};

use super::Live;
use crate::helper::{
    ffi::{Memory, Of, abi::*},
    gpu::Wave,
};

/// A helper with a legacy has 12 s to exit.
const PATIENCE: Duration = Duration::from_secs(4);

/// What only this helper knows, and another would need in order to clear up.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Legacy {
    trap: Vec<u8>,
    patches: BTreeMap<u64, Vec<u8>>,
    /// For the address of each copy of an instruction: its end, and the address of the original.
    copies: BTreeMap<u64, (u64, u64)>,
    #[serde(skip)]
    is_told: bool,
}

fn take_traps_out(memory: &dyn Memory, trap: &[u8], patches: &BTreeMap<u64, Vec<u8>>) {
    for (address, saved) in patches {
        let mut found = vec![0; trap.len()];
        if memory.read(*address, &mut found) == trap.len() && found == trap {
            memory.write(*address, saved);
        }
    }
}

impl Legacy {
    pub(super) fn parse(text: &str) -> Outcome<Self> {
        serde_json::from_str(text).map_err(|error| format!("the legacy is damaged: {error}"))
    }

    pub(super) fn take_traps_out(&self, memory: &dyn Memory) {
        take_traps_out(memory, &self.trap, &self.patches);
    }
}

impl Live {
    pub(super) fn bequeath(&mut self) -> Outcome<()> {
        let legacy = &mut self.run.legacy;
        if legacy.is_told && legacy.patches == self.gpu.patches {
            return Ok(());
        }
        (legacy.trap, legacy.patches) = (self.gpu.trap.clone(), self.gpu.patches.clone());
        legacy.is_told = true;
        self.host.bequeath(serde_json::to_string(legacy).ok())
    }

    /// The wave has just been moved to a copy of its instruction. Buffers for those are reused.
    pub(super) fn note_displacement(&mut self, wave: &Wave) -> Outcome<()> {
        let copy: u64 = self.gpu.session.get(Of::Wave(wave.id), WAVE_INFO_PC)?;
        let operation = self.gpu.operation(wave.architecture, wave.pc);
        let end = copy.wrapping_add(operation.map_or(0, |it| it.end().wrapping_sub(wave.pc)));
        let legacy = &mut self.run.legacy;
        if copy != wave.pc && legacy.copies.get(&copy) != Some(&(end, wave.pc)) {
            legacy.copies.retain(|start, (other_end, _)| *start > end || *other_end < copy);
            legacy.copies.insert(copy, (end, wave.pc));
            legacy.is_told = false;
        }
        Ok(())
    }

    /// Its traps are out already. `detach` does the rest.
    pub(super) fn inherit(&mut self, legacy: &Legacy) -> Outcome<()> {
        self.suspend()?;
        for wave in self.gpu.waves.values() {
            let copy = legacy.copies.range(..=wave.pc).next_back();
            if let Some((start, (_, original))) = copy.filter(|(_, (end, _))| wave.pc <= *end) {
                self.gpu.set_pc(wave, original.wrapping_add(wave.pc - start))?;
            }
        }
        Ok(())
    }

    /// It needs no `Host`, and goes on after a failure. The library's own detach would let a wave
    /// go on past the instruction that a breakpoint has replaced, and leave one with a fault halted.
    pub(super) fn detach(mut self) -> Outcome<()> {
        take_traps_out(self.gpu.session.memory(), &self.gpu.trap, &self.gpu.patches);
        self.gpu.patches.clear();
        self.run.breakpoints.clear();
        (self.run.entering, self.run.stepping, self.run.is_leaving) = (None, None, true);
        let mut results =
            vec![self.gpu.session.set_progress(PROGRESS_NO_FORWARD).map_err(Into::into)];
        results.extend([self.let_loader_go(), self.stop_all(PATIENCE), self.let_loader_go()]);
        for wave in Vec::from_iter(self.gpu.waves.values().cloned()) {
            results.push(self.go(&wave));
        }
        results.push(self.hold_new_waves(false));
        results.push(self.gpu.session.detach().map_err(Into::into));
        results.into_iter().collect()
    }
}
