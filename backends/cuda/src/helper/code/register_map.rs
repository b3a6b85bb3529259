//! Where the PTX registers that DWARF names are kept at each instruction.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gimli::{LittleEndian, Reader as _};

use super::{cubin::Cubin, lines::Slice};

/// What `.nv_debug_info_reg_sass` has for each function.
#[derive(Default)]
pub(super) struct RegisterMaps(HashMap<Vec<u8>, Vec<Entry>>);

struct Entry {
    /// DWARF's number: the bytes of a name such as `%rd7`.
    number: u64,
    /// Which 32 bits of the register this is about.
    part: usize,
    home: u32,
    /// The offsets in the function of the instruction that writes it, and of the last that may read it.
    first: u32,
    last: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    Register(u32),
    Predicate(u32),
    Uniform(u32),
    UniformPredicate(u32),
    /// 16 bits, numbered through all registers.
    Half(u32),
    UniformHalf(u32),
    Local(u32),
    /// In local memory, at an offset from a register.
    Stack(u32, u32),
}

impl Home {
    /// The top byte is a `CUDBGRegClass`.
    pub(super) fn decode(code: u64) -> Option<Self> {
        let number = code as u32 & 0xff_ffff;
        Some(match code >> 24 {
            2 => Self::Predicate(number),
            4 => Self::Half(number),
            5 => Self::Register(number),
            6 => Self::Local(number),
            7 => Self::Stack(number >> 16, number & 0xffff),
            9 => Self::UniformPredicate(number),
            10 => Self::UniformHalf(number),
            11 => Self::Uniform(number),
            _ => return None,
        })
    }
}

pub(crate) struct LiveRegister {
    pub(crate) number: u64,
    /// For each 32 bits, the low ones first: all places that are said to have them.
    pub(crate) parts: Vec<Vec<Home>>,
}

impl RegisterMaps {
    /// As much as can be read.
    fn read(&mut self, mut rest: Slice) -> gimli::Result<()> {
        while !rest.is_empty() {
            let entries = self.0.entry(rest.read_null_terminated_slice()?.to_vec()).or_default();
            for _ in 0..rest.read_u32()? {
                let (part, name) =
                    (rest.read_u32()? as usize & 3, rest.read_null_terminated_slice()?);
                let (home, first, last) = (rest.read_u32()?, rest.read_u32()?, rest.read_u32()?);
                if name.starts_with(b"%") && name.len() <= 8 {
                    let number = name.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
                    entries.push(Entry { number, part, home, first, last });
                }
            }
        }
        Ok(())
    }
}

impl Cubin {
    /// Before the instruction at `address` has run.
    pub(crate) fn live_registers(&self, address: u64) -> Vec<LiveRegister> {
        let RegisterMaps(maps) = self.register_maps.get_or_init(|| {
            let mut maps = RegisterMaps::default();
            let _ = maps.read(Slice::new(&self.section(".nv_debug_info_reg_sass"), LittleEndian));
            maps
        });
        let Some((entries, offset)) = self.function_at(address).and_then(|function| {
            Some((maps.get(function.whole_name.as_bytes())?, address - function.addresses.start))
        }) else {
            return Vec::new();
        };
        let mut live = BTreeMap::<u64, Vec<&Entry>>::new();
        let here =
            entries.iter().filter(|each| (each.first.into()..=each.last.into()).contains(&offset));
        here.for_each(|entry| live.entry(entry.number).or_default().push(entry));
        let mut widths = HashMap::new();
        for entry in
            entries.iter().filter(|entry| entry.part > 0 && live.contains_key(&entry.number))
        {
            let width = widths.entry(entry.number).or_insert(0);
            *width = (entry.part + 1).max(*width);
        }
        let describe = |(number, here): (u64, Vec<&Entry>)| {
            let homes = |part| {
                let mut own = Vec::from_iter(here.iter().filter(|entry| entry.part == part));
                // A place that this very instruction fills does not have the value yet.
                if own.iter().any(|entry| u64::from(entry.first) != offset) {
                    own.retain(|entry| u64::from(entry.first) != offset);
                }
                let homes = BTreeSet::from_iter(own.iter().map(|entry| entry.home));
                homes.into_iter().filter_map(|home| Home::decode(home.into())).collect()
            };
            let width = widths.get(&number).copied().unwrap_or(1);
            LiveRegister { number, parts: (0..width).map(homes).collect() }
        };
        live.into_iter().map(describe).collect()
    }
}
