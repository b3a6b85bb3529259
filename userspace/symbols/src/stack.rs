//! A thread's native frames, with their names and registers.

use acctrace_model::target::TargetError;
use gimli::X86_64;

use crate::{Activation, Machine, Stack, StackEntry, UnwindError, rules::Rules, unwind::walk};

/// The innermost `limit` frames without names, one for each call. This reads no debug information
/// but the unwind tables, so it is quick enough for a process that waits.
pub fn activations(
    machine: &dyn Machine,
    tid: u32,
    limit: usize,
) -> Result<(Vec<Activation>, Option<UnwindError>), TargetError> {
    let read_word = |address| {
        let mut bytes = [0; 8];
        machine.read_memory(address, &mut bytes).ok().map(|()| u64::from_le_bytes(bytes))
    };
    let mut found = Vec::new();
    let (_, incomplete) = walk(machine.frame_registers(tid)?, limit, |at, registers| {
        let step =
            Rules::find(machine.space(), at).and_then(|rules| rules.apply(registers, &read_word));
        found.push(Activation {
            at,
            registers: *registers,
            saved_at: [None; _],
            cfa: step.as_ref().ok().and_then(|step| step.caller.get(X86_64::RSP).ok()),
            level: found.len(),
            inline_index: 0,
            is_signal_frame: step.as_ref().is_ok_and(|step| step.from_signal_frame),
        });
        step
    });
    Ok((found, incomplete))
}

/// The innermost `limit` frames, inlined ones included.
pub fn native_stack(machine: &dyn Machine, tid: u32, limit: usize) -> Result<Stack, TargetError> {
    let (activations, mut incomplete) = activations(machine, tid, limit)?;
    let mut entries = Vec::new();
    for activation in activations {
        for (inline_index, frame) in
            machine.space().frames_at(activation.at).into_iter().enumerate()
        {
            let activation = Some(Activation { inline_index, ..activation });
            entries.push(StackEntry { frame, activation });
        }
    }
    if entries.len() > limit {
        entries.truncate(limit);
        incomplete = Some(UnwindError::Limit);
    }
    Ok(Stack { entries, incomplete: incomplete.map(|reason| reason.to_string()) })
}
