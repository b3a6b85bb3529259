//! Registers, by the names that NVIDIA's tools give them.

use std::fmt;

use acctrace_helper::{Outcome, Register};

use crate::helper::gpu::{Gpu, LaneAt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RegisterId {
    Plain(u32),
    Predicate(u32),
    Uniform(u32),
    UniformPredicate(u32),
}

impl RegisterId {
    /// What a write of `value` to the register `name` changes. `R4_R5` is a pair, low half first.
    pub(crate) fn writes(name: &str, value: u64) -> Outcome<Vec<(Self, u32)>> {
        let parts = name.splitn(2, '_').zip([value as u32, (value >> 32) as u32]);
        let writes: Option<_> =
            parts.map(|(name, half)| Some((Self::named(name)?, half))).collect();
        writes.ok_or_else(|| format!("'{name}' cannot be changed; R, P, UR and UP registers can"))
    }

    fn named(name: &str) -> Option<Self> {
        let (kind, number) = name.split_at(name.find(|each: char| each.is_ascii_digit())?);
        let number = number.parse::<u8>().ok()?.into();
        match kind {
            "R" => Some(Self::Plain(number)),
            "P" => Some(Self::Predicate(number)),
            "UR" => Some(Self::Uniform(number)),
            "UP" => Some(Self::UniformPredicate(number)),
            _ => None,
        }
    }
}

impl fmt::Display for RegisterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(number) => write!(f, "R{number}"),
            Self::Predicate(number) => write!(f, "P{number}"),
            Self::Uniform(number) => write!(f, "UR{number}"),
            Self::UniformPredicate(number) => write!(f, "UP{number}"),
        }
    }
}

pub(super) fn all(gpu: &impl Gpu, at: LaneAt) -> Outcome<Vec<Register>> {
    let warp = gpu.warp(at.warp)?;
    let register = |name: &str, value, per_warp| Register { name: name.into(), value, per_warp };
    let lane = warp.lanes.get(at.lane as usize);
    let mut all = Vec::from_iter(lane.map(|lane| register("pc", lane.pc, false)));
    let mut add = |id: fn(u32) -> RegisterId, values: Vec<u32>, per_warp| {
        let named =
            |(number, value): (u32, u32)| register(&id(number).to_string(), value.into(), per_warp);
        all.extend((0..).zip(values).map(named));
    };
    // The eighth predicate is always true.
    let changing = |predicates: Vec<u32>| predicates.into_iter().take(7).collect();
    add(RegisterId::Plain, gpu.registers(at)?, false);
    add(RegisterId::Predicate, changing(gpu.predicates(at)?), false);
    add(RegisterId::Uniform, gpu.uniform_registers(at.warp)?, true);
    add(RegisterId::UniformPredicate, changing(gpu.uniform_predicates(at.warp)?), true);
    all.extend(warp.error_pc.map(|pc| register("errorpc", pc, true)));
    Ok(all)
}
