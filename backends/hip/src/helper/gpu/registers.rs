//! A wave's registers. A lane sees its own element of each vector register.

use std::{collections::HashMap, ops::Range, rc::Rc};

use acctrace_helper::{Lane, Outcome, Register};

use super::{Bank, Gpu, Wave};
use crate::helper::ffi::{All, Of, Status, abi::*};

/// Both registers in which a function returns a scalar, as one.
pub(super) const RESULT: &str = "v0_v1";
const ELEMENT_BYTES: u64 = 4;

/// The names and sizes, by id.
pub(super) type Known = HashMap<u64, Rc<(String, u64)>>;

impl Bank {
    pub(crate) fn dwarf_number(self, number: u32, lanes: u32) -> u64 {
        let first = match (self, lanes) {
            (Self::Scalar, _) if number < 64 => 32,
            (Self::Scalar, _) => 1024,
            (Self::Vector, 32) => 1536,
            (Self::Accumulator, 32) => 2048,
            (Self::Vector, _) => 2560,
            (Self::Accumulator, _) => 3072,
        };
        first + u64::from(number)
    }

    pub(crate) fn name(self, number: u32) -> String {
        format!("{}{number}", ["s", "v", "a"][self as usize])
    }
}

fn part(size: u64, lane: u32) -> Range<u64> {
    let start = u64::from(lane) * ELEMENT_BYTES;
    if size > 8 { start..start + ELEMENT_BYTES } else { 0..size }
}

type NameAndSize = Rc<(String, u64)>;

impl Gpu {
    /// `None` for a vector register that the wave does not have.
    pub(crate) fn numbered(&self, wave: &Wave, bank: Bank, number: u32, lane: u32) -> Option<u32> {
        let number = bank.dwarf_number(number, wave.lanes);
        let id = self.session.dwarf_register(wave.architecture, number).ok()?;
        let start = if bank == Bank::Scalar { 0 } else { u64::from(lane) * ELEMENT_BYTES };
        Some(self.session.read_register(wave.id, id, start..start + ELEMENT_BYTES).ok()? as u32)
    }

    /// Each with its id.
    fn register_list(&self, wave: &Wave) -> Status<Vec<(u64, NameAndSize)>> {
        let (mut known, session) = (self.registers.borrow_mut(), &self.session);
        let describe = |id| {
            if let Some(register) = known.get(&id) {
                return Ok((id, register.clone()));
            }
            let of = Of::Register(id);
            let register = (session.name(of)?, session.get(of, REGISTER_INFO_SIZE)?);
            Ok((id, known.entry(id).or_insert(register.into()).clone()))
        };
        session.list(All::Registers { wave: wave.id })?.into_iter().map(describe).collect()
    }

    /// The scalar and vector registers that the wave has.
    pub(crate) fn numbered_registers(&self, wave: &Wave) -> Status<Vec<(Bank, u32)>> {
        let numbered = |(_, register): (u64, Rc<(String, u64)>)| {
            let number = register.0.get(1..)?.parse().ok()?;
            let mut banks = [Bank::Scalar, Bank::Vector, Bank::Accumulator].into_iter();
            Some((banks.find(|bank| bank.name(number) == register.0)?, number))
        };
        Ok(self.register_list(wave)?.into_iter().filter_map(numbered).collect())
    }

    pub(crate) fn registers(&self, lane: Lane) -> Outcome<Vec<Register>> {
        let (wave, mut all) = (self.wave(lane)?, Vec::new());
        for (id, register) in self.register_list(wave)? {
            let (name, size) = (*register).clone();
            let value = match &*name {
                "pc" => wave.shown_pc(),
                _ => self.session.read_register(wave.id, id, part(size, lane.lane))?,
            };
            all.push(Register { name, value, per_warp: size <= 8 });
        }
        let value = |name| all.iter().find(|it| it.name == name).map_or(0, |it| it.value);
        let value = value("v1") << 32 | value("v0");
        all.push(Register { name: RESULT.into(), value, per_warp: false });
        Ok(all)
    }

    pub(crate) fn set_pc(&self, wave: &Wave, pc: u64) -> Status<()> {
        let of = Of::Architecture(wave.architecture);
        let id = self.session.get(of, ARCHITECTURE_INFO_PC_REGISTER)?;
        self.session.write_register((wave.id, id), 0..8, pc)
    }

    pub(crate) fn write_register(&mut self, lane: Lane, name: &str, value: u64) -> Outcome<()> {
        if name == RESULT {
            self.write_register(lane, "v0", value)?;
            return self.write_register(lane, "v1", value >> 32);
        }
        // The library takes a misaligned one for a corrupt queue, and gives up.
        if name == "pc" && !value.is_multiple_of(4) {
            return Err("the program counter must be a multiple of 4".into());
        }
        let mut wave = self.wave(lane)?.clone();
        let found = self.register_list(&wave)?.into_iter().find(|it| it.1.0 == name);
        let (id, register) = found.ok_or_else(|| format!("the wave has no register {name}"))?;
        self.session.write_register((wave.id, id), part(register.1, lane.lane), value)?;
        wave.active = self.session.get::<u64>(Of::Wave(wave.id), WAVE_INFO_EXEC_MASK)? & wave.used;
        if name == "pc" {
            (wave.pc, wave.is_past_trap) = (value, false);
        }
        self.waves.insert(wave.id, wave);
        Ok(())
    }
}
