//! Reading and writing the operands of the current instruction.

use iced_x86::{Mnemonic, OpKind, Register};

use super::{Machine, registers::Registers};
use crate::{DryRunError, Result, value::Value};

/// Compilers keep the stack protector's secret here. Any value does as well as the real one.
const STACK_GUARD_OFFSET: u64 = 0x28;

impl Machine<'_> {
    /// In bits. An immediate has no width of its own.
    pub(super) fn width(&self, operand: u32) -> Result<u32> {
        let bytes = match self.instruction.op_kind(operand) {
            OpKind::Register => self.register(operand)?.size(),
            _ => self.instruction.memory_size().size(),
        };
        if (1..=16).contains(&bytes) { Ok(bytes as u32 * 8) } else { Err(self.unsupported()) }
    }

    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.instruction.op_kind(operand) == OpKind::Memory
    }

    /// Code clears a register by combining it with itself, whatever it held.
    pub(super) fn operands_are_same(&self) -> bool {
        self.instruction.op0_register() != Register::None
            && self.instruction.op0_register() == self.instruction.op1_register()
    }

    /// Both operands, as zero where they are the same and that makes their value irrelevant.
    pub(super) fn cancelling_operands(&mut self) -> Result<(Value, Value)> {
        if self.operands_are_same() { Ok((Value::ZERO, Value::ZERO)) } else { self.operands() }
    }

    pub(super) fn operands(&mut self) -> Result<(Value, Value)> {
        Ok((self.get(0)?, self.get(1)?.low(self.width(0)?)))
    }

    pub(super) fn get(&mut self, operand: u32) -> Result<Value> {
        match self.instruction.op_kind(operand) {
            OpKind::Register => Ok(self.registers.get(self.register(operand)?)),
            OpKind::Memory => {
                let bytes = self.width(operand)? as usize / 8;
                match self.address() {
                    Err(DryRunError::NoThreadStorage) if self.offset()? == STACK_GUARD_OFFSET => {
                        Ok(Value::ZERO)
                    }
                    address => self.memory.load(address?, bytes),
                }
            }
            _ => (self.instruction.try_immediate(operand))
                .map(Value::from)
                .map_err(|_| self.unsupported()),
        }
    }

    pub(super) fn set(&mut self, operand: u32, value: Value) -> Result<()> {
        if self.is_memory(operand) {
            let address = self.address()?;
            return self.memory.store(address, self.width(operand)? as usize / 8, value);
        }
        self.registers.set(self.register(operand)?, value);
        Ok(())
    }

    fn register(&self, operand: u32) -> Result<Register> {
        let register = self.instruction.op_register(operand);
        if Registers::has(register) { Ok(register) } else { Err(self.unsupported()) }
    }

    /// The memory operand's address within its segment, as `lea` computes it.
    pub(super) fn effective_address(&self) -> Result<Value> {
        let instruction = &self.instruction;
        let mut sum = Value::from(instruction.memory_displacement64());
        if instruction.is_ip_rel_memory_operand() {
            return Ok(sum);
        }
        let mut width = if instruction.memory_displ_size() == 4 { 32 } else { 64 };
        let scale = instruction.memory_index_scale();
        for (register, scale) in
            [(instruction.memory_base(), 1), (instruction.memory_index(), scale)]
        {
            if register.is_gpr32() || register.is_gpr64() {
                let scaled = self.registers.get(register).moved(|bits| bits * u128::from(scale));
                sum = sum.carried(scaled, u128::wrapping_add);
                width = register.size() as u32 * 8;
            } else if register != Register::None {
                return Err(self.unsupported());
            }
        }
        Ok(sum.low(width))
    }

    fn offset(&self) -> Result<u64> {
        self.effective_address()?.number()
    }

    pub(super) fn address(&mut self) -> Result<u64> {
        use Mnemonic::{Lddqu, Movdqu, Movupd, Movups};
        let base = match self.instruction.segment_prefix() {
            Register::FS => self.thread.storage(&mut self.memory)?,
            Register::GS => return Err(self.unsupported()),
            _ => 0,
        };
        let address = base.wrapping_add(self.offset()?);
        let misaligned = !address.is_multiple_of(16)
            && self.instruction.memory_size().size() == 16
            && !matches!(self.instruction.mnemonic(), Movups | Movupd | Movdqu | Lddqu);
        if misaligned { Err(DryRunError::BadAddress(address)) } else { Ok(address) }
    }

    pub(super) fn push(&mut self, value: Value) -> Result<()> {
        let top = self.registers.get(Register::RSP).number()?.wrapping_sub(8);
        self.registers.set(Register::RSP, top.into());
        self.memory.store(top, 8, value)
    }

    pub(super) fn pop(&mut self) -> Result<Value> {
        let top = self.registers.get(Register::RSP).number()?;
        self.registers.set(Register::RSP, top.wrapping_add(8).into());
        self.memory.load(top, 8)
    }
}
