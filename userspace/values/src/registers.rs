//! The registers of a frame, by DWARF's numbers and by gdb's names.

use acctrace_model::target::TargetError;
use acctrace_symbols::{
    FrameRegisters,
    xsave::{HEADER, X87, XMM, YMM_UPPER, ZMM_16, ZMM_UPPER, avx512_offset},
};

use crate::{
    Scope, Type, Value, ValueError,
    error::Result,
    float::Float,
    storage::{Home, Piece, Source},
    types::Record,
};

const CALLEE_SAVED: [usize; 6] = [3, 6, 12, 13, 14, 15];
/// The parts of the first eight registers, by size. The last is the second byte.
const PARTS: [[&str; 4]; 8] = [
    ["eax", "ax", "al", "ah"],
    ["edx", "dx", "dl", "dh"],
    ["ecx", "cx", "cl", "ch"],
    ["ebx", "bx", "bl", "bh"],
    ["esi", "si", "sil", "-"],
    ["edi", "di", "dil", "-"],
    ["ebp", "bp", "bpl", "-"],
    ["esp", "-", "spl", "-"],
];

impl Scope<'_> {
    pub(crate) fn live_register(&self, name: &str) -> Result<u64> {
        let all = self.machine.registers(self.tid)?;
        let find = |name| all.iter().find(|each| each.name == name).map(|each| each.value);
        // A device keeps 64 bits in two registers.
        let pair =
            || name.split_once('_').and_then(|(low, high)| Some(find(low)? | find(high)? << 32));
        Ok(find(name).or_else(pair).ok_or_else(|| TargetError::NoRegister(name.into()))?)
    }

    pub(crate) fn dwarf_register(&self, number: u16) -> Result<Vec<Piece>> {
        if self.machine.lanes().is_some() {
            return self.lane_register(number.into());
        }
        let (activation, number) = (self.activation(), usize::from(number));
        let activation = activation.ok_or(ValueError::OptimisedOut)?;
        let vector = |offset, bytes: u64| Piece::new(Source::Vector(offset), bytes * 8);
        let avx512 = || avx512_offset(&self.vector_state().ok()?);
        Ok(match number {
            0..17 => {
                let seen = activation.registers.0[number].ok_or(ValueError::OptimisedOut)?;
                let is_live = activation.level == 0
                    || CALLEE_SAVED.contains(&number)
                        && self.innermost_register(number) == Some(seen);
                vec![match activation.saved_at[number] {
                    Some(address) => Piece::new(Source::Saved(address), 64),
                    None if is_live => {
                        Piece::new(Source::Register(FrameRegisters::NAMES[number], seen), 64)
                    }
                    None => Piece::constant(seen.to_le_bytes()),
                }]
            }
            // No callee preserves any of the others.
            _ if activation.level > 0 => return Err(ValueError::OptimisedOut),
            17..33 => {
                let index = number - 17;
                let upper = avx512().map(|start| vector(start + ZMM_UPPER + 32 * index, 32));
                let lower = [vector(XMM + 16 * index, 16), vector(YMM_UPPER + 16 * index, 16)];
                lower.into_iter().chain(upper).collect()
            }
            33..41 => vec![vector(X87 + 16 * (number - 33), 10), Piece::constant([0; 6])],
            67..83 => {
                let start = avx512().ok_or(ValueError::OptimisedOut)?;
                vec![vector(start + ZMM_16 + 64 * (number - 67), 64)]
            }
            _ => return Err(ValueError::OptimisedOut),
        })
    }

    /// `None` if no register is called so.
    pub(crate) fn named_register(&self, name: &str) -> Option<Value> {
        if self.machine.lanes().is_some() {
            return self.named_lane_register(name);
        }
        let Some((number, ty, from_bit)) = numbered(name) else {
            let others = self.machine.registers(self.tid).ok()?;
            let found = others.into_iter().find(|register| register.name == name)?;
            let ty = Type::integer(if name == "eflags" { 4 } else { 8 }, true);
            let piece = Piece::new(Source::Register(found.name, found.value), 64);
            return Some(Value::at(ty, Home::Pieces(vec![piece])));
        };
        Some(match self.dwarf_register(number as u16) {
            Ok(pieces) => Value::at(ty.clone(), Home::Pieces(pieces)).part(ty, from_bit, None),
            Err(_) => Value::failed(ty, crate::error::unavailable("not saved")),
        })
    }
}

/// DWARF's number, the type, and the first bit.
fn numbered(name: &str) -> Option<(usize, Type, u64)> {
    let name = FrameRegisters::unaliased(name);
    if let Some(number) = FrameRegisters::NAMES.iter().position(|each| *each == name) {
        let ty = match name {
            "rip" => Type::code().pointer_to(),
            "rsp" | "rbp" => Type::void().pointer_to(),
            _ => Type::integer(8, true),
        };
        return Some((number, ty, 0));
    }
    let old = |(number, parts): (usize, &[&str; 4])| {
        Some((number, parts.iter().position(|each| *each == name)?))
    };
    let new = |number| {
        let suffix = name.strip_prefix(FrameRegisters::NAMES[number])?;
        Some((number, ["d", "w", "l"].iter().position(|each| *each == suffix)?))
    };
    if let Some((number, part)) =
        PARTS.iter().enumerate().find_map(old).or_else(|| (8..16).find_map(new))
    {
        return Some((
            number,
            Type::integer([4, 2, 1, 1][part], true),
            if part == 3 { 8 } else { 0 },
        ));
    }
    let (prefix, index) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let index: usize = index.parse().ok()?;
    let size = match prefix {
        "st" if index < 8 => return Some((33 + index, Type::float(Float::Extended), 0)),
        "xmm" => 16,
        "ymm" => 32,
        "zmm" => 64,
        _ => return None,
    };
    (index < 32).then(|| (if index < 16 { 17 + index } else { 51 + index }, vector_type(size), 0))
}

/// With the members that gdb gives it.
fn vector_type(size: u64) -> Type {
    let floats = [
        ("bfloat16", Float::Brain),
        ("half", Float::Half),
        ("float", Float::Single),
        ("double", Float::Double),
    ];
    let floats = floats.map(|(name, format)| (name.to_owned(), Type::float(format)));
    let integers = [1, 2, 4, 8].map(|size| (format!("int{}", size * 8), Type::integer(size, true)));
    let lanes = |(name, lane): (String, Type)| {
        let count = size / lane.size().unwrap_or(1);
        (format!("v{count}_{name}"), lane.array_of(Some(count)))
    };
    let mut members: Vec<_> = floats.into_iter().chain(integers).map(lanes).collect();
    let widest = ("int128".into(), Type::integer(16, false));
    members.push(if size == 16 { ("uint128".into(), widest.1) } else { lanes(widest) });
    Record::made_up(&format!("vec{}", size * 8), Some(size), members)
}

/// The kernel ignores a component that is not marked as being in use.
pub(crate) fn change_state(state: &mut [u8], offset: usize, bytes: &[u8]) {
    if let Some(changed) = state.get_mut(offset..offset + bytes.len()) {
        changed.copy_from_slice(bytes);
    }
    let component = match avx512_offset(state) {
        Some(start) if offset >= start + ZMM_16 => 7,
        Some(start) if offset >= start + ZMM_UPPER => 6,
        _ if offset >= YMM_UPPER => 2,
        _ if offset >= XMM => 1,
        _ => 0,
    };
    if let Some(in_use) = state.get_mut(HEADER) {
        *in_use |= 1 << component;
    }
}
