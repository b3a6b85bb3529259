//! Runs the instruction under a trap while the trap stays, so that no other thread slips past it.

use acctrace_symbols::{AddressSpace, ModuleCache, Process};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, Register,
};

use super::{code::trap, followed::Followed};
use crate::{
    Registers,
    call::{block_signals, has_shadow_stack, padding_in},
    sys::{self, Run},
};

/// The longest instruction, and a trap behind it.
const SCRATCH_BYTES: usize = 16;

pub(super) struct Detour {
    from: u64,
    signal_mask: Option<u64>,
    copy: Option<Copy>,
}

/// An instruction out of its place.
struct Copy {
    at: u64,
    instruction: Instruction,
    overwritten: [u8; SCRATCH_BYTES],
    /// The register that stands in for `rip`, and its own value.
    borrowed: Option<(&'static str, u64)>,
}

pub(super) fn decode(bytes: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode()
}

pub(super) fn enters_kernel(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter | Mnemonic::Int)
}

impl Detour {
    /// Prepares the thread to run one instruction, and says how it is to be resumed.
    /// Signals wait meanwhile, or a steady stream of them could keep the thread here.
    pub(super) fn begin(
        process: &mut Followed,
        tid: u32,
        mut registers: Registers,
        bytes: [u8; 15],
        modules: &ModuleCache,
    ) -> (Self, Run) {
        let (from, instruction) = (registers.rip, decode(&bytes, registers.rip));
        process.passer = Some(tid);
        if enters_kernel(&instruction) {
            process.open_site(from);
            return (Self { from, signal_mask: None, copy: None }, Run::ToSystemCall);
        }
        let signal_mask = sys::signal_mask(tid).ok().filter(|_| block_signals(tid).is_ok());
        let can_move = match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => !has_shadow_stack(tid),
            FlowControl::Interrupt | FlowControl::XbeginXabortXend | FlowControl::Exception => {
                false
            }
            _ => true,
        };
        process.scratch = process.scratch.or_else(|| find_scratch(Process(tid), modules));
        let copy =
            can_move.then(|| Copy::make(process, &mut registers, bytes, instruction)).flatten();
        if copy.is_some() {
            let _ = sys::set_registers(tid, registers);
        } else {
            process.open_site(from);
        }
        // A repeated string instruction would take a step for each element.
        let runs_to_trap = copy.is_some() && instruction.flow_control() == FlowControl::Next;
        let how = if runs_to_trap { Run::Freely } else { Run::OneInstruction };
        (Self { from, signal_mask, copy }, how)
    }

    /// Whether a thread that is at `address` has run the instruction, and so is bound to trap.
    pub(super) fn has_run(&self, address: u64) -> bool {
        self.signal_mask.is_some()
            && address != self.copy.as_ref().map_or(self.from, |copy| copy.at)
    }

    /// Whether a trap at `address` is the one behind the copy.
    pub(super) fn ends_at(&self, address: u64) -> bool {
        self.copy.as_ref().is_some_and(|copy| address == copy.at + copy.instruction.len() as u64)
    }

    /// Puts a thread that has stopped for any reason where it would be without the detour.
    /// Returns whether it has got past the instruction.
    pub(super) fn end(self, process: &mut Followed, tid: u32, registers: &mut Registers) -> bool {
        let _ = self.signal_mask.map(|mask| sys::set_signal_mask(tid, mask));
        if let Some(copy) = &self.copy {
            copy.bring_back(process, registers);
            let _ = sys::set_registers(tid, *registers);
        }
        let from = self.from;
        self.abandon(process);
        registers.rip != from
    }

    /// For a thread that is gone.
    pub(super) fn abandon(self, process: &mut Followed) {
        if let Some(copy) = self.copy {
            process.code.write(copy.at, &copy.overwritten);
        }
        process.close_site();
        process.passer = None;
    }
}

impl Copy {
    fn make(
        process: &Followed,
        registers: &mut Registers,
        bytes: [u8; 15],
        instruction: Instruction,
    ) -> Option<Self> {
        let at = process.scratch?;
        let (mut code, mut moved, mut borrowed) =
            (bytes[..instruction.len()].to_vec(), *registers, None);
        if instruction.is_ip_rel_memory_operand() {
            let name = base_on_free_register(&mut code, &instruction)?;
            borrowed = Some((name, std::mem::replace(moved.by_name(name)?, instruction.next_ip())));
        }
        code.push(trap());
        let overwritten = process.code.read(at)?;
        process.code.write(at, &code).then(|| *registers = Registers { rip: at, ..moved })?;
        Some(Self { at, instruction, overwritten, borrowed })
    }

    fn bring_back(&self, process: &Followed, registers: &mut Registers) {
        let Self { at, instruction, borrowed, .. } = self;
        if let Some((name, value)) = borrowed {
            registers.by_name(name).into_iter().for_each(|register| *register = *value);
        }
        let (flow, has_run) = (instruction.flow_control(), registers.rip != *at);
        let is_absolute = matches!(
            flow,
            FlowControl::IndirectBranch | FlowControl::IndirectCall | FlowControl::Return
        );
        if has_run && flow == FlowControl::Next {
            registers.rip = instruction.next_ip();
        } else if !has_run || !is_absolute {
            registers.rip = registers.rip.wrapping_sub(*at).wrapping_add(instruction.ip());
        }
        if has_run && matches!(flow, FlowControl::Call | FlowControl::IndirectCall) {
            process.code.write(registers.rsp, &instruction.next_ip().to_le_bytes());
        }
    }
}

/// Makes an operand that is relative to `rip` relative to a register that the instruction does not
/// use, and returns its name. The copy may be too far away for a new displacement.
fn base_on_free_register(code: &mut [u8], instruction: &Instruction) -> Option<&'static str> {
    const BASES: [(u8, [(Register, &str); 2]); 4] = [
        (6, [(Register::RSI, "rsi"), (Register::R14, "r14")]),
        (7, [(Register::RDI, "rdi"), (Register::R15, "r15")]),
        (3, [(Register::RBX, "rbx"), (Register::R11, "r11")]),
        (5, [(Register::RBP, "rbp"), (Register::R13, "r13")]),
    ];
    let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
    let decoded = decoder.decode();
    let mod_rm = decoder.get_constant_offsets(&decoded).displacement_offset().checked_sub(1)?;
    let mut factory = InstructionInfoFactory::new();
    let used = factory.info(instruction).used_registers();
    BASES.into_iter().find_map(|(number, candidates)| {
        code[mod_rm] = code[mod_rm] & 0b0011_1000 | 0b1000_0000 | number;
        // A prefix may extend the number.
        let base = decode(code, 0).memory_base();
        let is_free = used.iter().all(|each| each.register().full_register() != base);
        candidates.into_iter().find(|(each, _)| *each == base && is_free).map(|(_, name)| name)
    })
}

/// Padding in the program or its loader, which are never unmapped. Failing that, the program's
/// entry point, which runs only once.
fn find_scratch(thread: Process, modules: &ModuleCache) -> Option<u64> {
    let vector = std::fs::read(thread.entry("auxv")).ok()?;
    let words: Vec<_> = vector.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
    let value = |key| words.as_chunks().0.iter().find(|[each, _]| *each == key).map(|[_, v]| *v);
    let (entry, space) = (value(libc::AT_ENTRY)?, AddressSpace::read(thread, modules).ok()?);
    let lasting = [Some(entry), value(libc::AT_BASE)].map(|address| space.mapping_at(address?));
    let padding = (space.mappings().iter())
        .filter(|each| {
            each.executable && lasting.iter().flatten().any(|file| file.path == each.path)
        })
        .find_map(|mapping| padding_in(&space, mapping, SCRATCH_BYTES as u64));
    Some(padding.unwrap_or(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_borrowed_register_is_one_that_the_instruction_leaves_alone() {
        for (code, borrowed) in [
            // mov rax, [rip+1]; mov rsi, [rip+1]; the first with REX.B; cmp dword [rip+1], 7
            (&b"\x48\x8b\x05\x01\0\0\0"[..], "rsi"),
            (b"\x48\x8b\x35\x01\0\0\0", "rdi"),
            (b"\x49\x8b\x05\x01\0\0\0", "r14"),
            (b"\x83\x3d\x01\0\0\0\x07", "rsi"),
        ] {
            let (mut changed, before) = (code.to_vec(), decode(code, 0));
            assert_eq!(base_on_free_register(&mut changed, &before), Some(borrowed));
            let after = decode(&changed, 0);
            assert_eq!((after.code(), after.memory_displacement64()), (before.code(), 1));
        }
    }
}
