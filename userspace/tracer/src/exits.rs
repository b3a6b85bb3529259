//! Finds the places where a function's return can be seen.

use acctrace_symbols::Elf;
use iced_x86::{EncodingKind, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::placement::{decode, is_emulated, leaves_alone};

const MAX_FUNCTION_BYTES: usize = 1 << 20;
/// How far behind a call an instruction is looked for that the kernel emulates.
const MAX_DISTANCE: u64 = 48;

/// The addresses of all `ret` instructions, if the function has no other way out.
pub(crate) fn returns(body: &[Instruction]) -> Option<Vec<u64>> {
    let inside = body.first()?.ip()..body.last()?.next_ip();
    let stays = |instruction: &Instruction| match instruction.flow_control() {
        FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            inside.contains(&instruction.near_branch_target())
        }
        FlowControl::IndirectBranch => false,
        _ => !instruction.is_invalid(),
    };
    let returns = body.iter().filter(|each| each.mnemonic() == Mnemonic::Ret).map(Instruction::ip);
    let returns: Vec<_> = returns.collect();
    // One place cannot be both entry and exit.
    (body.iter().all(stays) && returns.first() > Some(&inside.start)).then_some(returns)
}

/// The jumps that may lead to other functions of the file, each with where it leads.
pub(crate) fn jumps_out(elf: &Elf, body: &[Instruction]) -> Vec<(u64, u64)> {
    let inside =
        body.first().map_or(0, Instruction::ip)..body.last().map_or(0, Instruction::next_ip);
    let through_slot = |jump: &Instruction| {
        let is_indirect = jump.is_jmp_near_indirect() && jump.is_ip_rel_memory_operand();
        is_indirect.then(|| elf.own_function_in_slot(jump.ip_rel_memory_address()))?
    };
    let through_stub = |stub: u64| {
        let code = decode(elf.code(&(stub..stub.checked_add(16)?))?, stub);
        through_slot(code.iter().find(|each| each.mnemonic() != Mnemonic::Endbr64)?)
    };
    let target = |jump: &Instruction| match jump.near_branch_target() {
        to if jump.is_jmp_short_or_near() && !inside.contains(&to) => through_stub(to).or(Some(to)),
        _ => through_slot(jump),
    };
    body.iter().filter_map(|jump| Some((jump.ip(), target(jump)?))).collect()
}

/// A place at or just behind a return address, which the result reaches untouched.
pub(crate) fn after_call(elf: &Elf, return_address: u64) -> Option<u64> {
    // The address is the process's word, and may be stale; in mid-instruction a probe would be fatal.
    let start = elf.function_start(return_address.checked_sub(1)?)?;
    let before =
        elf.code(&(start..return_address)).filter(|code| code.len() <= MAX_FUNCTION_BYTES)?;
    let before = decode(before, start);
    if before.iter().any(Instruction::is_invalid) || before.last()?.mnemonic() != Mnemonic::Call {
        return None;
    }
    let end = elf.code_segment(return_address)?.addresses.end.min(return_address + MAX_DISTANCE);
    place_after_call(&decode(elf.code(&(return_address..end))?, return_address))
}

fn place_after_call(code: &[Instruction]) -> Option<u64> {
    let passed = code.iter().take_while(|each| leaves_alone(each, &[Register::RAX, Register::RSP]));
    let reached = || code.iter().take(passed.clone().count() + 1);
    let choice =
        reached().find(|each| is_emulated(each)).or_else(|| reached().find(|each| is_plain(each)));
    choice.map(Instruction::ip)
}

/// Kernels have mistaken vector instructions and prefixed ones for those that they emulate.
fn is_plain(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let is_general = |operand| {
        instruction.op_kind(operand) != OpKind::Register
            || instruction.op_register(operand).is_gpr()
    };
    let is_simple = matches!(
        instruction.mnemonic(),
        Mov | Movzx
            | Movsx
            | Movsxd
            | Lea
            | Test
            | Cmp
            | Add
            | Sub
            | And
            | Or
            | Xor
            | Inc
            | Dec
            | Neg
            | Not
            | Cdqe
            | Push
            | Pop
            | Leave
            | Ret
    );
    // The kernel emulates a call, but not its push to a shadow stack.
    let is_safe_call = instruction.is_call_near() && !crate::plan::has_shadow_stacks();
    (is_simple || is_safe_call)
        && instruction.encoding() == EncodingKind::Legacy
        && !instruction.has_lock_prefix()
        && !matches!(
            instruction.segment_prefix(),
            Register::ES | Register::CS | Register::SS | Register::DS
        )
        && (0..instruction.op_count()).all(is_general)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(hex: &str) -> Vec<Instruction> {
        let bytes: Vec<_> =
            hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
        decode(&bytes, 0)
    }

    #[test]
    fn only_a_function_that_cannot_jump_away_has_its_returns_probed() {
        for (what, hex, expected) in [
            ("two returns", "85 ff 74 01 c3 c3", Some(vec![4, 5])),
            ("a tail call", "85 ff 74 01 c3 eb 40", None),
            ("a cold part", "85 ff 74 40 c3", None),
            ("a dispatch table", "85 ff 74 01 c3 ff e0", None),
            ("nothing but a return", "c3", None),
            ("no return", "0f 0b", None),
        ] {
            assert_eq!(returns(&code(hex)), expected, "{what}");
        }
    }

    #[test]
    fn places_behind_a_call() {
        for (what, hex, expected) in [
            ("test; jne", "85 c0 75 10", Some(2)),
            ("the result is stored", "89 45 fc 75 10", Some(0)),
            ("the result is overwritten", "31 c0 75 10", Some(0)),
            ("the stack moves", "5b 75 10", Some(0)),
            ("a vector load is passed", "c5 fe 6f 07 5b", Some(4)),
            ("a vector store is not", "c5 fe 7f 07 5b", None),
            ("a system call", "0f 05", None),
        ] {
            assert_eq!(place_after_call(&code(hex)), expected, "{what}");
        }
    }
}
