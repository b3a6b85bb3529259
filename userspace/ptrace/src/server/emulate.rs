//! Does the work of the simplest instructions for a thread, which saves it the stop of a detour.

use std::io::IoSlice;

use acctrace_symbols::Process;
use iced_x86::{Code, ConditionCode, Instruction, Mnemonic, Register};
use nix::{
    sys::uio::{RemoteIoVec, process_vm_writev},
    unistd::Pid,
};

use crate::{Registers, sys};

/// `None`, with nothing changed, for any other instruction and for one that would fault.
pub(super) fn emulate(
    tid: u32,
    instruction: &Instruction,
    registers: &mut Registers,
) -> Option<()> {
    registers.rip = match instruction.code() {
        Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => instruction.near_branch64(),
        Code::Push_r64 => {
            let value = general(registers, instruction.op0_register())?.to_le_bytes();
            let top = registers.rsp.wrapping_sub(8);
            // An aligned word is written whole or not at all, and never to a guard page.
            let to =
                top.is_multiple_of(8).then_some([RemoteIoVec { base: top as usize, len: 8 }])?;
            process_vm_writev(Pid::from_raw(tid as i32), &[IoSlice::new(&value)], &to).ok()?;
            registers.rsp = top;
            instruction.next_ip()
        }
        Code::Retnq if !sys::has_shadow_stack(tid) => {
            let mut word = [0; 8];
            Process(tid).read_memory(registers.rsp, &mut word).then_some(())?;
            registers.rsp += 8;
            u64::from_le_bytes(word)
        }
        _ if instruction.is_jcc_short_or_near() => {
            match holds(instruction.condition_code(), registers.eflags)? {
                true => instruction.near_branch_target(),
                false => instruction.next_ip(),
            }
        }
        _ if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Endbr64) => {
            instruction.next_ip()
        }
        _ => return None,
    };
    Some(())
}

fn general(r: &Registers, register: Register) -> Option<u64> {
    let in_order_of_number = [
        r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15,
    ];
    in_order_of_number.get(register.number()).copied()
}

fn holds(condition: ConditionCode, flags: u64) -> Option<bool> {
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 != 0);
    Some(match condition {
        ConditionCode::o => overflow,
        ConditionCode::no => !overflow,
        ConditionCode::b => carry,
        ConditionCode::ae => !carry,
        ConditionCode::e => zero,
        ConditionCode::ne => !zero,
        ConditionCode::be => carry || zero,
        ConditionCode::a => !carry && !zero,
        ConditionCode::s => sign,
        ConditionCode::ns => !sign,
        ConditionCode::p => parity,
        ConditionCode::np => !parity,
        ConditionCode::l => sign != overflow,
        ConditionCode::ge => sign == overflow,
        ConditionCode::le => zero || sign != overflow,
        ConditionCode::g => !zero && sign == overflow,
        ConditionCode::None => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::detour::decode;

    #[test]
    fn branches_follow_the_flags_of_a_comparison() {
        let values = [0i8, 1, 2, -1, i8::MIN, i8::MAX];
        for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
            let ((difference, overflow), below) = (a.overflowing_sub(b), (a as u8) < b as u8);
            let (is_even, is_negative) = (difference.count_ones() % 2 == 0, difference < 0);
            let flags = [(0, below), (2, is_even), (6, a == b), (7, is_negative), (11, overflow)];
            let eflags = flags.into_iter().map(|(bit, is_set)| u64::from(is_set) << bit).sum();
            // In the order of their opcodes; each is followed by its opposite.
            let meanings =
                [overflow, below, a == b, a as u8 <= b as u8, is_negative, is_even, a < b, a <= b];
            for (opcode, taken) in (0x70..).zip(meanings.into_iter().flat_map(|is| [is, !is])) {
                let mut registers = Registers { eflags, ..Registers::default() };
                emulate(0, &decode(&[opcode, 5], 0x100), &mut registers).unwrap();
                assert_eq!(registers.rip, if taken { 0x107 } else { 0x102 }, "{opcode:x} {a} {b}");
            }
        }
    }
}
