//! What the helper reads by itself, for fuzzing without amd-dbgapi. Each says whether it could.

use std::rc::Rc;

use acctrace_helper::{Host, Outcome};

use super::{
    code::{Outline, Uri},
    core::CoreMemory,
    ffi::Memory as _,
    gpu::{Listing, Operation},
    unwind::{cfi, prologue},
};

const FUNCTIONS_ASKED: usize = 16;

pub fn read_code_object(image: &[u8]) -> bool {
    let Some(outline) = Outline::of(image, 0) else { return false };
    for function in outline.functions.iter().take(FUNCTIONS_ASKED) {
        let address = function.addresses.start.midpoint(function.addresses.end);
        let _ = (outline.function_at(address), outline.sole_shared_variable(function));
        read_call_frames(&outline.debug_frame, address);
    }
    true
}

pub fn read_call_frames(debug_frame: &[u8], address: u64) -> bool {
    // Both units that a stack pointer can have.
    [1, 64].map(|unit| cfi::rules(debug_frame, address, unit).is_some()).contains(&true)
}

/// Each line is an instruction. A branch goes as many words as its operand says.
pub fn read_prologue(text: &str) -> bool {
    let read = |(address, line)| {
        let words = Operation::new(address, Vec::new(), line).constant(0).unwrap_or(0);
        Rc::new(Operation::new(address, (words as u32).to_le_bytes().into(), line))
    };
    let operations = Vec::from_iter((0..).step_by(4).zip(text.lines()).map(read));
    let Some(last) = operations.last().map(|it| it.address) else { return false };
    let targets = operations.iter().filter_map(|it| it.target()).collect();
    prologue::rules(&Listing { operations, targets }, last, 64).is_some()
}

pub fn read_uri(text: &str) -> bool {
    Uri::parse(text).is_some()
}

pub fn read_core(path: &str, host: Host, addresses: &[u64]) -> Outcome<()> {
    let (_, memory) = CoreMemory::open(path, host)?;
    memory.is_cut_short();
    for address in addresses {
        let _ = (memory.write(*address, &[1; 8]), memory.read(*address, &mut [0; 4096]));
    }
    Ok(())
}
