//! A thread's native frames, with their names and registers.

use std::cell::RefCell;

use acctrace_model::target::{Frame, TargetError};
use gimli::X86_64;

use crate::{
    Activation, Machine, Stack, StackEntry, UnwindError, bare_frame::BareFrame, rules::Rules,
    unwind::walk,
};

const PAGE: usize = crate::PAGE as usize;

/// The innermost `limit` frames without names, one for each call. This reads no debug information
/// but the unwind tables, so it is quick enough for a process that waits.
pub fn activations(
    machine: &dyn Machine,
    tid: u32,
    limit: usize,
) -> Result<(Vec<Activation>, Option<UnwindError>), TargetError> {
    let page = RefCell::new((None, [0; PAGE]));
    let read_word = |address| read_through(&mut page.borrow_mut(), machine, address);
    let (mut found, mut saved_at, mut first_guess) = (Vec::new(), [None; _], None);
    let (_, incomplete) = walk(machine.frame_registers(tid)?, limit, |at, registers| {
        let is_guess = first_guess.is_some();
        let step = match Rules::find(machine.space(), at) {
            Ok(rules) => rules.apply(registers, &read_word),
            Err(error) => {
                let bare = BareFrame { machine, read_word: &read_word, at, registers };
                bare.step().ok_or(error).map(|(step, is_guess)| {
                    first_guess = first_guess.or(is_guess.then_some(at.address));
                    step
                })
            }
        };
        found.push(Activation {
            at,
            registers: *registers,
            saved_at,
            cfa: step.as_ref().ok().and_then(|step| step.caller.get(X86_64::RSP).ok()),
            level: found.len(),
            inline_index: 0,
            is_signal_frame: step.as_ref().is_ok_and(|step| step.from_signal_frame),
            is_guess,
        });
        step.inspect(|step| saved_at = step.saved_at(&saved_at))
    });
    Ok((found, incomplete.or(first_guess.map(UnwindError::Guessed))))
}

/// Keeps the latest page, since each read of a live process is a system call.
fn read_through(
    (kept, page): &mut (Option<u64>, [u8; PAGE]),
    machine: &dyn Machine,
    address: u64,
) -> Option<u64> {
    let (start, within) = (address & !(PAGE as u64 - 1), address as usize % PAGE);
    if *kept != Some(start) {
        *kept = machine.read_memory(start, page).ok().map(|()| start);
    }
    let word = kept.and_then(|_| page[within..].first_chunk().copied()).or_else(|| {
        let mut word = [0; 8];
        machine.read_memory(address, &mut word).ok().map(|()| word)
    });
    word.map(u64::from_le_bytes)
}

/// The innermost `limit` frames, inlined ones included. A function that has left the stack by a
/// tail call is among them, without an activation, where the debug information tells it for sure.
pub fn native_stack(machine: &dyn Machine, tid: u32, limit: usize) -> Result<Stack, TargetError> {
    let (activations, mut incomplete) = activations(machine, tid, limit)?;
    let (space, mut entries) = (machine.space(), Vec::new());
    for (level, activation) in activations.iter().enumerate() {
        if entries.len() > limit {
            break;
        }
        let mut frames = space.frames_at(activation.at);
        if activation.is_signal_frame {
            let (address, module) = (activation.at.address, frames.remove(0).module);
            let function = Some("<signal handler called>".into());
            frames = vec![Frame { address, function, module, ..Frame::default() }];
        }
        entries.extend(frames.into_iter().enumerate().map(|(inline_index, frame)| StackEntry {
            frame,
            activation: Some(Activation { inline_index, ..*activation }),
        }));
        if let Some(caller) = activations.get(level + 1)
            && !activation.is_signal_frame
        {
            let calls = space.tail_calls(caller.at.address, activation.at.lookup_address);
            let frames = calls.into_iter().flat_map(|call| space.frames_at(call));
            entries.extend(frames.map(|frame| StackEntry { frame, activation: None }));
        }
    }
    if entries.len() > limit {
        entries.truncate(limit);
        incomplete = Some(UnwindError::Limit);
    }
    let before_guess = activations.windows(2).find(|pair| pair[1].is_guess);
    let guessed = before_guess.map(|pair| UnwindError::Guessed(pair[0].at.address));
    let mut reasons = Vec::from_iter(guessed.iter().chain(&incomplete).map(ToString::to_string));
    reasons.dedup();
    Ok(Stack { entries, incomplete: (!reasons.is_empty()).then(|| reasons.join("; ")) })
}
