//! The caller of code that has no unwind information.

use gimli::X86_64;

use crate::{
    FrameRegisters, Machine, StackFrame,
    spans::ENDBR64,
    unwind::{CALLEE_SAVED, Step},
};

/// `mov $15, %rax; syscall`, which is `rt_sigreturn`.
const RETURN_FROM_SIGNAL: [u8; 9] = [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
const CONTEXT_REGISTERS_OFFSET: u64 = 40;
/// The DWARF numbers of the registers in a `ucontext_t`.
const CONTEXT_REGISTERS: [usize; 17] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16];
const RET: u8 = 0xc3;

pub(crate) struct BareFrame<'a> {
    pub(crate) machine: &'a dyn Machine,
    pub(crate) read_word: &'a dyn Fn(u64) -> Option<u64>,
    pub(crate) at: StackFrame,
    pub(crate) registers: &'a FrameRegisters,
}

impl BareFrame<'_> {
    /// The step to the caller, and whether it is a guess.
    pub(crate) fn step(&self) -> Option<(Step, bool)> {
        let StackFrame { address, lookup_address } = self.at;
        let stack = self.registers.get(X86_64::RSP).ok()?;
        if self.code(address) == Some(RETURN_FROM_SIGNAL) {
            return Some((self.out_of_signal_handler(stack)?, false));
        }
        let module = self.machine.space().module_at(lookup_address);
        let function = module.as_ref().and_then(|module| {
            let start = lookup_address.wrapping_sub(module.bias);
            let (_, start) = module.in_either_file(|elf| elf.symbol_at(start))?;
            Some((start.wrapping_add(module.bias), module.frame_setup_bytes(start)))
        });
        let was_interrupted = address == lookup_address;
        if was_interrupted && let Some(pushed) = self.pushed_so_far(function) {
            return Some((self.returning_through(stack.checked_add(pushed)?, true)?, false));
        }
        if !self.is_code(lookup_address) {
            return None;
        }
        match function {
            Some((_, Some(_))) => self.by_frame_pointer(stack),
            Some((_, None)) if was_interrupted => {
                self.returning_through(stack, false).or_else(|| self.by_frame_pointer(stack))
            }
            _ => self.by_frame_pointer(stack).or_else(|| {
                was_interrupted.then(|| self.returning_through(stack, false)).flatten()
            }),
        }
        .map(|step| (step, true))
    }

    /// How far above the stack pointer the return address is, where that is certain.
    fn pushed_so_far(&self, function: Option<(u64, Option<u64>)>) -> Option<u64> {
        let address = self.at.address;
        // A call through a bad pointer has pushed its return address and done nothing else.
        if !self.is_code(address) || self.code(address) == Some([RET]) {
            return Some(0);
        }
        let (start, frame_setup) = function?;
        match address.wrapping_sub(start) {
            0 => Some(0),
            4 if self.code::<4>(start).is_some_and(|code| code == ENDBR64) => Some(0),
            done if Some(done.saturating_add(3)) == frame_setup => Some(8),
            _ => None,
        }
    }

    fn returning_through(&self, slot: u64, keeps_registers: bool) -> Option<Step> {
        let return_address = (self.read_word)(slot).filter(|at| self.follows_call(*at))?;
        let mut step = Step::default();
        for register in CALLEE_SAVED {
            if keeps_registers || register == X86_64::RBP {
                step.keep(register, self.registers);
            }
        }
        step.caller.0[X86_64::RSP.0 as usize] = Some(slot.checked_add(8)?);
        step.load(X86_64::RA.0.into(), slot, return_address);
        Some(step)
    }

    fn by_frame_pointer(&self, stack: u64) -> Option<Step> {
        let frame = self.registers.get(X86_64::RBP).ok().filter(|frame| *frame >= stack)?;
        self.machine.space().mapping_at(stack).filter(|stack| stack.range.contains(&frame))?;
        let mut step = self.returning_through(frame.checked_add(8)?, false)?;
        step.load(X86_64::RBP.0.into(), frame, (self.read_word)(frame)?);
        Some(step)
    }

    fn out_of_signal_handler(&self, context: u64) -> Option<Step> {
        let mut step = Step { from_signal_frame: true, ..Step::default() };
        for (index, register) in (0..).zip(CONTEXT_REGISTERS) {
            let slot = context.checked_add(CONTEXT_REGISTERS_OFFSET + 8 * index)?;
            step.load(register, slot, (self.read_word)(slot)?);
        }
        Some(step)
    }

    fn follows_call(&self, address: u64) -> bool {
        let before = address.checked_sub(7).filter(|_| self.is_code(address - 1));
        let Some(code) = before.and_then(|before| self.code::<7>(before)) else { return false };
        let is_indirect = |length: usize| {
            let [opcode, operand, ..] = code[7 - length..] else { return false };
            opcode == 0xff && operand >> 3 & 7 == 2
        };
        code[2] == 0xe8
            || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
            || self.code(address) == Some(RETURN_FROM_SIGNAL)
    }

    fn is_code(&self, address: u64) -> bool {
        self.machine.space().mapping_at(address).is_some_and(|mapping| mapping.executable)
    }

    fn code<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut code = [0; N];
        self.machine.read_memory(address, &mut code).ok().map(|()| code)
    }
}
