//! Why a wave cannot go on, and which of its lanes are to blame.

use acctrace_helper::{Cause, Lane, Stop};

use super::{Gpu, Wave};
use crate::helper::ffi::abi::*;

const BAD_ACCESS: u32 = WAVE_STOP_REASON_MEMORY_VIOLATION | WAVE_STOP_REASON_ADDRESS_ERROR;
/// Finding the lanes takes a read for each, and a kernel can fault in thousands of waves at once.
const MAX_STUDIED_WAVES: usize = 256;

/// Each with the exception that the runtime would have got with no debugger.
#[rustfmt::skip]
const REASONS: [(u32, u32, &str); 15] = [
    (WAVE_STOP_REASON_MEMORY_VIOLATION, EXCEPTION_WAVE_MEMORY_VIOLATION, "memory violation"),
    (WAVE_STOP_REASON_ADDRESS_ERROR, EXCEPTION_WAVE_ADDRESS_ERROR, "address error"),
    (WAVE_STOP_REASON_ILLEGAL_INSTRUCTION, EXCEPTION_WAVE_ILLEGAL_INSTRUCTION, "illegal instruction"),
    (WAVE_STOP_REASON_ASSERT_TRAP, EXCEPTION_WAVE_ABORT, "abort, or a failed assertion"),
    (WAVE_STOP_REASON_ECC_ERROR, EXCEPTION_WAVE_ABORT, "uncorrectable memory error"),
    (WAVE_STOP_REASON_FATAL_HALT, EXCEPTION_WAVE_ABORT, "fatal halt"),
    (WAVE_STOP_REASON_FP_INPUT_DENORMAL, EXCEPTION_WAVE_MATH_ERROR, "denormal input"),
    (WAVE_STOP_REASON_FP_DIVIDE_BY_0, EXCEPTION_WAVE_MATH_ERROR, "floating-point division by zero"),
    (WAVE_STOP_REASON_FP_OVERFLOW, EXCEPTION_WAVE_MATH_ERROR, "floating-point overflow"),
    (WAVE_STOP_REASON_FP_UNDERFLOW, EXCEPTION_WAVE_MATH_ERROR, "floating-point underflow"),
    (WAVE_STOP_REASON_FP_INEXACT, EXCEPTION_WAVE_MATH_ERROR, "inexact result"),
    (WAVE_STOP_REASON_FP_INVALID_OPERATION, EXCEPTION_WAVE_MATH_ERROR, "invalid floating-point operation"),
    (WAVE_STOP_REASON_INT_DIVIDE_BY_0, EXCEPTION_WAVE_MATH_ERROR, "integer division by zero"),
    (WAVE_STOP_REASON_TRAP, EXCEPTION_WAVE_TRAP, "trap"),
    (WAVE_STOP_REASON_DEBUG_TRAP, 0, "debug trap"),
];

#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) cause: Cause,
    pub(crate) lanes: u64,
    pub(crate) pc: u64,
    /// With none, the wave can go on.
    pub(crate) exceptions: u32,
}

impl Gpu {
    pub(super) fn fault_of(&self, wave: &Wave) -> Option<Fault> {
        let mut reasons = Vec::from_iter(REASONS.into_iter().filter(|it| wave.reasons & it.0 != 0));
        if wave.reasons & WAVE_STOP_REASON_BREAKPOINT != 0 && self.is_live && !wave.is_past_trap {
            reasons.push((0, 0, "a breakpoint instruction of the program's own"));
        }
        let exceptions = reasons.iter().map(|reason| reason.1).reduce(|all, one| all | one)?;
        let mut description = Vec::from_iter(reasons.iter().map(|reason| reason.2)).join(", ");
        let all = if wave.active == 0 { wave.used } else { wave.active };
        let culprit = (wave.reasons & BAD_ACCESS != 0).then(|| self.bad_access(wave));
        if let Some(None) = culprit {
            description += ", at or before this instruction, by one of the wave's lanes";
        }
        let (pc, lanes, address) = culprit.flatten().unwrap_or((wave.pc, all, None));
        Some(Fault { cause: Cause::Fault { description, address }, lanes, pc, exceptions })
    }

    /// The hardware tells neither the instruction, nor the lanes, nor the address.
    fn bad_access(&self, wave: &Wave) -> Option<(u64, u64, Option<u64>)> {
        if self.waves.values().filter(|it| it.fault.is_some()).nth(MAX_STUDIED_WAVES - 1).is_some()
        {
            return None;
        }
        let accesses = self.last_accesses(wave).into_iter().chain(self.next_access(wave));
        accesses.into_iter().find_map(|access| {
            let is_bad = |(lane, address): &(u32, u64)| {
                let read =
                    self.read(Some(Lane { warp: wave.id, lane: *lane }), *address, access.bytes);
                !read.is_ok_and(|bytes| bytes.len() as u64 == access.bytes)
            };
            let bad = Vec::from_iter(access.addresses.iter().copied().filter(is_bad));
            let lanes = bad.iter().fold(0, |mask, (lane, _)| mask | 1 << lane);
            let address = bad.first()?.1;
            // A core may just lack the memory of a sound access.
            let is_wild = !(1 << 16..1 << 47).contains(&address);
            let is_sure = self.is_live || is_wild || lanes != wave.active;
            is_sure.then_some((access.pc, lanes, Some(address)))
        })
    }

    /// In a core.
    pub(crate) fn last_stop(&self) -> Option<Stop> {
        let faults = self.waves.values().filter_map(|wave| Some((wave, wave.fault.as_ref()?)));
        if let Some((wave, fault)) = faults.min_by_key(|(_, fault)| fault.exceptions == 0) {
            return Some(self.stop(wave, fault.cause.clone(), fault.lanes));
        }
        let wave = self.waves.values().find(|it| it.reasons & WAVE_STOP_REASON_BREAKPOINT != 0)?;
        Some(self.stop(wave, Cause::Breakpoint, wave.active))
    }
}
