//! Chooses the instruction to probe in a function.
//!
//! The kernel emulates a few instructions and single-steps the rest, which costs a second trap
//! and makes a probe several times as slow. A later instruction will do if every call reaches it
//! exactly once, with the arguments untouched and the stack pointer at a known depth.

use acctrace_abi::Cookie;
use acctrace_symbols::Function;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, OpAccess,
    OpKind, Register,
};

const ARGUMENTS_AND_STACK: [Register; 7] = [
    Register::RDI,
    Register::RSI,
    Register::RDX,
    Register::RCX,
    Register::R8,
    Register::R9,
    Register::RSP,
];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    pub(crate) address: u64,
    /// Bytes that the function has put on the stack by then.
    pub(crate) stack_depth: u64,
}

/// `None` when the function does not begin with an instruction.
pub(crate) fn place(function: &Function<'_>) -> Option<Placement> {
    let body = decode(function.code, function.address);
    if body.first().is_some_and(Instruction::is_invalid) {
        return None;
    }
    let entry = Placement { address: function.address, stack_depth: 0 };
    let emulated = || prologue(&body).filter(|(instruction, _)| is_emulated(instruction));
    // Emulating a push takes a write to the thread's stack, so a branch is cheaper still.
    let cheapest = emulated().find(|(instruction, _)| instruction.code() != Code::Push_r64);
    let mut choices = cheapest.into_iter().chain(emulated().next());
    let choice = choices.find(|(instruction, _)| reached_once(&body, instruction.ip()));
    Some(choice.map_or(entry, |(instruction, stack_depth)| Placement {
        address: instruction.ip(),
        stack_depth,
    }))
}

pub(crate) fn decode(code: &[u8], address: u64) -> Vec<Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().collect()
}

/// The instructions that a call reaches with its arguments untouched, each with the stack's depth.
fn prologue(body: &[Instruction]) -> impl Iterator<Item = (&Instruction, u64)> {
    body.iter().scan(Some(0u64), |next_depth, instruction| {
        let depth = (*next_depth)?;
        *next_depth = (stack_growth(instruction)
            .or_else(|| leaves_alone(instruction, &ARGUMENTS_AND_STACK).then_some(0)))
        .and_then(|growth| depth.checked_add(growth))
        .filter(|depth| depth.is_multiple_of(8) && *depth <= Cookie::MAX_STACK_DEPTH);
        Some((instruction, depth))
    })
}

/// The kernel also emulates `call`, but not its push to a shadow stack.
pub(crate) fn is_emulated(instruction: &Instruction) -> bool {
    match instruction.code() {
        Code::Push_r64 => {
            instruction.len() == if instruction.op0_register() >= Register::R8 { 2 } else { 1 }
        }
        Code::Nopd => instruction.len() == 1,
        _ => {
            (instruction.is_jcc_short_or_near() || instruction.is_jmp_short_or_near())
                && matches!(instruction.len(), 2 | 5 | 6)
        }
    }
}

fn stack_growth(instruction: &Instruction) -> Option<u64> {
    match instruction.code() {
        Code::Push_r64 => Some(8),
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32
            if instruction.op0_register() == Register::RSP =>
        {
            Some(instruction.immediate(1))
        }
        _ => None,
    }
}

/// Falls through, and writes no memory and none of `registers`.
pub(crate) fn leaves_alone(instruction: &Instruction, registers: &[Register]) -> bool {
    let writes = |access| {
        !matches!(
            access,
            OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
        )
    };
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    instruction.flow_control() == FlowControl::Next
        && !info.used_memory().iter().any(|memory| writes(memory.access()))
        && !info.used_registers().iter().any(|used| {
            writes(used.access()) && registers.contains(&used.register().full_register())
        })
}

/// No branch may lead back between the entry and `address`.
fn reached_once(body: &[Instruction], address: u64) -> bool {
    body.iter().all(|instruction| match instruction.flow_control() {
        _ if instruction.is_invalid() => false,
        // A jump table can lead anywhere. A jump through one fixed slot is a tail call.
        FlowControl::IndirectBranch => {
            instruction.op0_kind() == OpKind::Memory && instruction.memory_index() == Register::None
        }
        _ => !(body[0].ip() + 1..=address).contains(&instruction.near_branch_target()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(hex: &str) -> Option<(u64, u64)> {
        let code: Vec<_> =
            hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
        place(&Function { address: 0x1000, code: &code })
            .map(|at| (at.address - 0x1000, at.stack_depth))
    }

    #[test]
    fn placements() {
        for (what, code, expected) in [
            ("push at the entry", "55 5d c3", (0, 0)),
            ("endbr64; push", "f3 0f 1e fa 41 54 41 5c c3", (4, 0)),
            ("push; mov rbp, rsp; test; je", "55 48 89 e5 48 85 ff 74 00 5d c3", (7, 8)),
            ("endbr64; push; a loop", "f3 0f 1e fa 55 ff c0 75 fc 5d c3", (4, 0)),
            ("test; je", "48 85 ff 74 00 c3", (3, 0)),
            ("sub rsp; test; jne", "48 83 ec 18 48 85 ff 75 00 c3", (7, 0x18)),
            ("load; test; jne; tail call", "48 8b 07 48 85 c0 75 00 ff 60 10", (6, 0)),
            ("an argument is overwritten first", "89 d6 55 5d c3", (0, 0)),
            ("a stack argument is overwritten first", "48 89 44 24 08 55 5d c3", (0, 0)),
            ("the stack is realigned first", "48 83 e4 f0 55 c3", (0, 0)),
            ("the stack shrinks first", "48 83 ec 80 55 c3", (0, 0)),
            ("a loop returns to it", "31 c0 ff c0 75 fc c3", (0, 0)),
            ("a jump table might", "31 c0 75 00 ff e0", (0, 0)),
            ("a call comes first", "e8 00 01 00 00 55 c3", (0, 0)),
            ("nothing is emulated", "31 c0 c3", (0, 0)),
        ] {
            assert_eq!(placed(code), Some(expected), "{what}");
        }
    }

    #[test]
    fn bytes_that_are_not_code_get_no_probe() {
        assert_eq!(placed("ff ff ff ff"), None);
    }
}
