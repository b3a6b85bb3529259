//! What each instruction does.

use acctrace_helper::{Triple, coordinates};

use super::{
    Launch,
    memory::{Global, View},
    warp::{Block, lanes},
};
use crate::isa::{INSTRUCTION_BYTES, Instruction, Op, Space, WARP};

/// What is wrong, and the address that it is about.
type Fault = (&'static str, Option<u64>);

pub(super) struct Access {
    pub(super) lane: u32,
    pub(super) address: u64,
    pub(super) bytes: u64,
    pub(super) is_write: bool,
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) accesses: Vec<Access>,
    /// That of the first lane that has one.
    pub(super) fault: Option<Fault>,
}

/// Runs it for the active lanes of a warp. A lane that faults stays before it.
pub(super) fn instruction(
    instruction: Option<Instruction>,
    active: u32,
    global: &mut Global,
    launch: &mut Launch,
    block: &mut Block,
    index: usize,
) -> Done {
    let (mut done, warp) = (Done::default(), &mut block.warps[index]);
    (warp.issued, warp.reported) = (warp.issued + 1, warp.reported & !active);
    match instruction.map(|it| it.op) {
        Some(Op::Exit) => warp.exited |= active,
        Some(Op::Barrier) => warp.at_barrier |= active,
        _ => {
            for lane in lanes(active) {
                let (pc, kernel) = (warp.pcs[lane as usize], &launch.kernel);
                let (registers, local) = warp.own(lane);
                let windows =
                    [&mut block.shared, local, &mut launch.parameters, &mut launch.constants];
                let specials = || {
                    let thread = coordinates((index * WARP) as u64 + u64::from(lane), kernel.block);
                    [thread, block.index, kernel.block, kernel.grid]
                };
                let memory = View { global, windows };
                let running = Running { lane, pc, registers, accesses: &mut done.accesses };
                let fetched = instruction.ok_or(("jump to no instruction", Some(pc)));
                match fetched.and_then(|it| running.execute(it, memory, specials)) {
                    Ok(next) => warp.pcs[lane as usize] = next,
                    Err(fault) => {
                        warp.faulted |= 1 << lane;
                        done.fault.get_or_insert(fault);
                    }
                }
            }
        }
    }
    done
}

struct Running<'a> {
    lane: u32,
    pc: u64,
    registers: &'a mut [u64],
    accesses: &'a mut Vec<Access>,
}

impl Running<'_> {
    /// Gives the address of the lane's next instruction.
    fn execute(
        mut self,
        it: Instruction,
        memory: View,
        specials: impl FnOnce() -> [Triple; 4],
    ) -> Result<u64, Fault> {
        let word = |number: u8| self.registers.get(usize::from(number)).copied().unwrap_or(0);
        let (a, b, next) = (word(it.a), word(it.b), self.pc + INSTRUCTION_BYTES);
        let (i, j, x, y) = (a as i32, b as i32, f32::from_bits(a as u32), f32::from_bits(b as u32));
        let (int, float) = (|i: i32| u64::from(i as u32), |x: f32| u64::from(x.to_bits()));
        let value = match it.op {
            Op::Div | Op::Rem if j == 0 => return Err(("division by zero", None)),
            Op::Assert if i == 0 => return Err(("failed assertion", None)),
            Op::Add => int(i.wrapping_add(j)),
            Op::Sub => int(i.wrapping_sub(j)),
            Op::Mul => int(i.wrapping_mul(j)),
            Op::Div => int(i.wrapping_div(j)),
            Op::Rem => int(i.wrapping_rem(j)),
            Op::And => int(i & j),
            Op::Or => int(i | j),
            Op::Xor => int(i ^ j),
            Op::Shl => int(i.wrapping_shl(j as u32)),
            Op::Shr => int(i.wrapping_shr(j as u32)),
            Op::Lt => (i < j).into(),
            Op::Le => (i <= j).into(),
            Op::Eq => (i == j).into(),
            Op::Ne => (i != j).into(),
            Op::FAdd => float(x + y),
            Op::FSub => float(x - y),
            Op::FMul => float(x * y),
            Op::FDiv => float(x / y),
            Op::FLt => (x < y).into(),
            Op::FLe => (x <= y).into(),
            Op::FEq => (x == y).into(),
            Op::FNe => (x != y).into(),
            Op::Index => a.wrapping_add_signed(i64::from(j) * 4),
            Op::Move => a,
            Op::ToFloat => float(i as f32),
            Op::ToInt => int(x as i32),
            Op::Set => int(it.imm),
            Op::Special => specials().as_flattened()[it.imm as usize],
            Op::Address => Space::ALL[usize::from(it.a)].base() + it.imm as u64,
            Op::Load | Op::Load64 => {
                let (bytes, mut word) = (if it.op == Op::Load { 4 } else { 8 }, [0; 8]);
                word[..bytes].copy_from_slice(self.access(memory, a, bytes as u64, false)?);
                u64::from_le_bytes(word)
            }
            Op::Store => {
                self.access(memory, a, 4, true)?.copy_from_slice(&j.to_le_bytes());
                return Ok(next);
            }
            Op::Call => next,
            Op::Jump => return Ok(it.target(self.pc)),
            Op::JumpIfZero if i == 0 => return Ok(it.target(self.pc)),
            Op::Return => return Ok(a),
            Op::JumpIfZero | Op::Assert | Op::Nop | Op::Barrier | Op::Exit => return Ok(next),
        };
        *self.registers.get_mut(usize::from(it.d)).ok_or(("no such register", None))? = value;
        Ok(if it.op == Op::Call { it.target(self.pc) } else { next })
    }

    fn access<'m>(
        &mut self,
        memory: View<'m>,
        address: u64,
        bytes: u64,
        is_write: bool,
    ) -> Result<&'m mut [u8], Fault> {
        if !address.is_multiple_of(bytes) {
            return Err(("misaligned access", Some(address)));
        }
        if is_write && matches!(Space::of(address), Some(Space::Parameter | Space::Constant)) {
            return Err(("write to read-only memory", Some(address)));
        }
        let found = memory.from(address).and_then(|rest| rest.get_mut(..bytes as usize));
        let found = found.ok_or(("invalid access", Some(address)))?;
        self.accesses.push(Access { lane: self.lane, address, bytes, is_write });
        Ok(found)
    }
}
