//! An x86-64 interpreter for the instructions that compilers emit for integer code.

mod arithmetic;
mod bits;
mod floats;
mod lanes;
mod moves;
mod operands;
mod registers;
mod vector;

use acctrace_symbols::{AddressSpace, Process};
use iced_x86::{Code as Opcode, Instruction, Mnemonic, Register};

use self::registers::{Flags, Registers};
use crate::{
    DryRunError, Result,
    code::{Callee, Code},
    memory::Memory,
    thread::Thread,
    value::Value,
};

const MAX_STEPS: u32 = 500_000;
/// A loop that pauses this often is waiting for another thread.
const MAX_PAUSES: u32 = 100;
const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];

pub(crate) struct Machine<'a> {
    pub(crate) registers: Registers,
    pub(crate) memory: Memory<'a>,
    pub(crate) thread: Thread,
    code: Code<'a>,
    flags: Flags,
    instruction: Instruction,
    next: u64,
    steps: u32,
    pauses: u32,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(thread: Process, space: &'a AddressSpace) -> Self {
        Self {
            registers: Registers::UNDEFINED,
            memory: Memory::new(thread, space),
            thread: Thread::new(thread),
            code: Code::new(space),
            flags: Flags::default(),
            instruction: Instruction::default(),
            next: 0,
            steps: 0,
            pauses: 0,
        }
    }

    pub(crate) fn call(&mut self, function: u64, arguments: &[u64]) -> Result<u64> {
        (self.registers, self.flags) = (Registers::UNDEFINED, Flags::default());
        (self.next, self.steps, self.pauses) = (function, 0, 0);
        let top = self.memory.private.stack_top();
        self.registers.set(Register::RSP, top.into());
        // A variadic function is told how many vector registers hold arguments.
        self.registers.set(Register::RAX, Value::ZERO);
        for (register, argument) in ARGUMENTS.into_iter().zip(arguments) {
            self.registers.set(register, Value::from(*argument));
        }
        let on_stack = arguments.get(ARGUMENTS.len()..).unwrap_or_default();
        if on_stack.len() % 2 == 1 {
            self.push(Value::UNDEFINED)?;
        }
        on_stack.iter().rev().try_for_each(|argument| self.push(Value::from(*argument)))?;
        // No code is at the top of the stack, so only the return gets there.
        self.push(top.into())?;
        while self.next != top {
            self.spend_step()?;
            self.instruction = self.code.fetch(self.next, &mut self.memory)?;
            self.next = self.instruction.next_ip();
            self.execute()?;
        }
        self.registers.get(Register::AL).defined()?;
        Ok(self.registers.get(Register::RAX).bits() as u64)
    }

    pub(crate) fn spend_step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS { Err(DryRunError::StepLimit) } else { Ok(()) }
    }

    /// The first arguments of the function being entered, each 64 bits wide.
    pub(crate) fn arguments<const COUNT: usize>(&self) -> Result<[u64; COUNT]> {
        let mut values = [0; COUNT];
        for (value, register) in values.iter_mut().zip(ARGUMENTS) {
            *value = self.registers.get(register).number()?;
        }
        Ok(values)
    }

    fn execute(&mut self) -> Result<()> {
        use Mnemonic::*;
        if self.instruction.is_string_instruction() {
            return self.string_operation();
        }
        match self.instruction.mnemonic() {
            Nop | Endbr64 | Lfence | Sfence | Mfence | Cld | Vzeroupper | Prefetchnta
            | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchw => Ok(()),
            Pause => {
                self.pauses += 1;
                if self.pauses > MAX_PAUSES { Err(DryRunError::Locked) } else { Ok(()) }
            }
            Ud2 | Hlt | Int3 => Err(DryRunError::Crash),
            Syscall => self.system_call(),
            Call | Jmp | Ret => self.transfer(),
            _ if self.instruction.is_jcc_short_or_near() => {
                if self.condition().ok_or(DryRunError::Undefined)? {
                    self.next = self.instruction.near_branch64();
                }
                Ok(())
            }
            Add | Adc | Sub | Sbb | Cmp | Inc | Dec | Neg | Xadd | Cmpxchg => self.additive(),
            Cmpxchg16b => self.compare_and_exchange_pair(),
            Mul | Imul => self.multiply(),
            Div | Idiv => self.divide(),
            And | Or | Xor | Test | Not => self.logical(),
            Shl | Sal | Shr | Sar | Rol | Ror | Shld | Shrd => self.shift(),
            Bt | Bts | Btr | Btc => self.test_bit(),
            Bsf | Bsr | Tzcnt | Lzcnt | Popcnt => self.count_bits(),
            Addss | Addsd | Subss | Subsd | Mulss | Mulsd | Divss | Divsd | Comiss | Comisd
            | Ucomiss | Ucomisd | Cvtsi2ss | Cvtsi2sd | Cvttss2si | Cvttsd2si | Cvtss2sd
            | Cvtsd2ss => self.float(),
            _ if (0..2).any(|operand| self.instruction.op_register(operand).is_xmm()) => {
                self.vector()
            }
            _ => self.move_data(),
        }
    }

    fn transfer(&mut self) -> Result<()> {
        let callee = match self.instruction.code() {
            Opcode::Retnq => {
                self.next = self.pop()?.number()?;
                return Ok(());
            }
            Opcode::Call_rel32_64 | Opcode::Jmp_rel32_64 | Opcode::Jmp_rel8_64 => {
                Callee::Code(self.instruction.near_branch64())
            }
            Opcode::Call_rm64 | Opcode::Jmp_rm64 if self.is_memory(0) => {
                let pointer = self.address()?;
                self.code.callee_through(self.instruction.ip(), pointer, &mut self.memory)?
            }
            Opcode::Call_rm64 | Opcode::Jmp_rm64 => {
                let function = self.get(0)?.number()?;
                self.code.callee_at(function)
            }
            _ => return Err(self.unsupported()),
        };
        if self.instruction.mnemonic() == Mnemonic::Call {
            self.push(self.next.into())?;
        }
        self.next = match callee {
            Callee::Code(address) => address,
            Callee::Native(function) => {
                let result = function(self)?;
                self.registers.forget_volatile();
                self.registers.set(Register::RAX, result.into());
                self.flags = Flags::default();
                self.pop()?.number()?
            }
        };
        Ok(())
    }

    fn condition(&self) -> Option<bool> {
        self.flags.satisfy(self.instruction.condition_code())
    }

    fn unsupported(&self) -> DryRunError {
        let mnemonic = format!("{:?}", self.instruction.mnemonic()).to_lowercase();
        DryRunError::UnsupportedInstruction { mnemonic, address: self.instruction.ip() }
    }
}
