//! Instructions that move integers between registers and memory.

use iced_x86::{Mnemonic::*, OpKind, Register};

use super::{Machine, registers::accumulators};
use crate::{DryRunError, Result, value::Value};

impl Machine<'_> {
    pub(super) fn move_data(&mut self) -> Result<()> {
        let result = match self.instruction.mnemonic() {
            Mov | Movzx | Movnti => self.get(1)?,
            Movsx | Movsxd => self.get(1)?.sign_extended(self.width(1)?),
            Lea => self.effective_address()?,
            Pop if self.instruction.stack_pointer_increment() == 8 => self.pop()?,
            Push if self.instruction.stack_pointer_increment() == -8 => {
                return self.get(0).and_then(|value| self.push(value));
            }
            Leave if self.instruction.code() == iced_x86::Code::Leaveq => {
                self.registers.set(Register::RSP, self.registers.get(Register::RBP));
                return self.pop().map(|frame| self.registers.set(Register::RBP, frame));
            }
            Xchg => {
                // Memory is always the first, and its address may depend on the second.
                let (first, second) = self.operands()?;
                return self.set(0, second).and_then(|()| self.set(1, first));
            }
            Bswap if self.width(0)? >= 32 => {
                let unused = 128 - self.width(0)?;
                self.get(0)?.moved(|bits| bits.swap_bytes() >> unused)
            }
            Seto | Setno | Setb | Setae | Sete | Setne | Setbe | Seta | Sets | Setns | Setp
            | Setnp | Setl | Setge | Setle | Setg => self.condition().into(),
            Cmovo | Cmovno | Cmovb | Cmovae | Cmove | Cmovne | Cmovbe | Cmova | Cmovs | Cmovns
            | Cmovp | Cmovnp | Cmovl | Cmovge | Cmovle | Cmovg => {
                let (old, new) = self.operands()?;
                self.condition().map_or(Value::UNDEFINED, |holds| if holds { new } else { old })
            }
            _ => return self.extend_accumulator(),
        };
        self.set(0, result)
    }

    fn extend_accumulator(&mut self) -> Result<()> {
        let (width, into_pair) = match self.instruction.mnemonic() {
            Cbw => (8, false),
            Cwde => (16, false),
            Cdqe => (32, false),
            Cwd => (16, true),
            Cdq => (32, true),
            Cqo => (64, true),
            _ => return Err(self.unsupported()),
        };
        let (low, high) = accumulators(width);
        let extended = self.registers.get(low).sign_extended(width);
        match into_pair {
            true => self.registers.set(high, extended.field(width, width)),
            false => self.registers.set(accumulators(2 * width).0, extended),
        }
        Ok(())
    }

    /// Always upwards: `std` is not supported.
    pub(super) fn string_operation(&mut self) -> Result<()> {
        let instruction = self.instruction;
        let repeats = instruction.has_repe_prefix() || instruction.has_repne_prefix();
        let compares = matches!(
            instruction.mnemonic(),
            Cmpsb | Cmpsw | Cmpsd | Cmpsq | Scasb | Scasw | Scasd | Scasq
        );
        let stores = matches!(
            instruction.mnemonic(),
            Movsb | Movsw | Movsd | Movsq | Stosb | Stosw | Stosd | Stosq
        );
        if instruction.has_segment_prefix() || !(compares || stores) {
            return Err(self.unsupported());
        }
        let bytes = instruction.memory_size().size();
        loop {
            if repeats {
                let Some(left) = self.registers.get(Register::RCX).number()?.checked_sub(1) else {
                    return Ok(());
                };
                self.registers.set(Register::RCX, left.into());
                self.spend_step()?;
            }
            if compares {
                let (left, right) = (self.next_element(0, bytes)?, self.next_element(1, bytes)?);
                self.subtract(left, right, Value::ZERO, bytes as u32 * 8);
            } else {
                let value = self.next_element(1, bytes)?;
                let address = self.advance(0, bytes)?;
                self.memory.store(address, bytes, value)?;
            }
            let equal = || self.flags.zero.ok_or(DryRunError::Undefined);
            if !repeats || compares && equal()? != instruction.has_repe_prefix() {
                return Ok(());
            }
        }
    }

    fn next_element(&mut self, operand: u32, bytes: usize) -> Result<Value> {
        if self.instruction.op_kind(operand) == OpKind::Register {
            return self.get(operand);
        }
        let address = self.advance(operand, bytes)?;
        self.memory.load(address, bytes)
    }

    /// The address of a string operand, whose register moves on.
    fn advance(&mut self, operand: u32, bytes: usize) -> Result<u64> {
        let register = match self.instruction.op_kind(operand) {
            OpKind::MemorySegRSI => Register::RSI,
            OpKind::MemoryESRDI => Register::RDI,
            _ => return Err(self.unsupported()),
        };
        let address = self.registers.get(register).number()?;
        self.registers.set(register, address.wrapping_add(bytes as u64).into());
        Ok(address)
    }
}
