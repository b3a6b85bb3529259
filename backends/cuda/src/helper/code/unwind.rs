//! A cubin's `.debug_frame`. Its register numbers have 32 bits, which is more than gimli takes.

use std::{collections::HashMap, ops::Range};

use gimli::{DwCfa, LittleEndian, Reader as _, constants::*};

use super::{Home, cubin::Cubin, lines::Slice};

const MAX_REMEMBERED: usize = 16;
const MAX_RULES: usize = 1024;

#[derive(Default)]
pub(super) struct FrameTable {
    bytes: Vec<u8>,
    /// Each function's code, where its common entry begins, and where its instructions are.
    functions: Vec<(Range<u64>, usize, Range<usize>)>,
}

/// Where the caller's value of a register is.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Rule {
    In(Home),
    /// In local memory, at this offset from the frame's address.
    Saved(i64),
}

#[derive(Default, Clone)]
pub(crate) struct FrameRules {
    /// The frame's address, which is the caller's stack pointer, as a register and an offset.
    pub(crate) cfa: (Option<Home>, i64),
    /// A register without one is lost.
    pub(crate) registers: HashMap<Home, Rule>,
}

/// An entry's first field, what follows that, and where it ends.
fn entry_at(section: &[u8], offset: usize) -> Option<(Option<usize>, Slice<'_>, usize)> {
    let mut rest = Slice::new(section.get(offset..)?, LittleEndian);
    let (length, format) = rest.read_initial_length().ok()?;
    let mut body = rest.split(length).ok()?;
    let common = body.read_offset(format).ok()?;
    let is_common = common == usize::MAX || common == u32::MAX as usize;
    Some(((!is_common).then_some(common), body, section.len() - rest.len()))
}

impl FrameTable {
    fn of(bytes: Vec<u8>) -> Self {
        let (mut functions, mut offset) = (Vec::new(), 0);
        while let Some((common, mut body, end)) = entry_at(&bytes, offset) {
            if let (Some(common), Ok(start), Ok(size)) = (common, body.read_u64(), body.read_u64())
            {
                functions.push((start..start.saturating_add(size), common, end - body.len()..end));
            }
            offset = end;
        }
        Self { bytes, functions }
    }

    fn rules_at(&self, address: u64) -> Option<FrameRules> {
        let (code, common, own) = self.functions.iter().find(|each| each.0.contains(&address))?;
        let (_, mut initial, _) = entry_at(&self.bytes, *common)?;
        let version = initial.read_u8().ok()?;
        initial.read_null_terminated_slice().ok().filter(|augmentation| augmentation.is_empty())?;
        initial.skip(if version >= 4 { 2 } else { 0 }).ok()?;
        let factors = (initial.read_uleb128().ok()?, initial.read_sleb128().ok()?);
        // The device itself knows the return addresses.
        initial.skip_leb128().ok()?;
        let (rules, initial_rules, remembered) = Default::default();
        let mut run = Run { factors, left: address - code.start, rules, initial_rules, remembered };
        run.all(initial)?;
        run.initial_rules = run.rules.registers.clone();
        run.all(Slice::new(&self.bytes[own.clone()], LittleEndian))?;
        Some(run.rules)
    }
}

struct Run {
    /// For code and for data.
    factors: (u64, i64),
    /// The bytes of code up to the address.
    left: u64,
    rules: FrameRules,
    initial_rules: HashMap<Home, Rule>,
    remembered: Vec<FrameRules>,
}

impl Run {
    fn all(&mut self, mut code: Slice) -> Option<()> {
        while !code.is_empty() && self.rules.registers.len() <= MAX_RULES {
            let advance = self.step(&mut code)?.saturating_mul(self.factors.0);
            let Some(left) = self.left.checked_sub(advance) else { break };
            self.left = left;
        }
        Some(())
    }

    /// Returns how far the instruction advances.
    #[expect(non_upper_case_globals, reason = "they are gimli's names")]
    fn step(&mut self, code: &mut Slice) -> Option<u64> {
        let number = |code: &mut Slice| code.read_uleb128().ok();
        let register = |code: &mut Slice| number(code).map(Home::decode);
        let scaled = |offset: i64| offset.wrapping_mul(self.factors.1);
        match DwCfa(code.read_u8().ok()?) {
            DwCfa(short @ 0x40..0x80) => return Some((short & 0x3f).into()),
            DW_CFA_advance_loc1 => return code.read_u8().ok().map(u64::from),
            DW_CFA_advance_loc2 => return code.read_u16().ok().map(u64::from),
            DW_CFA_advance_loc4 => return code.read_u32().ok().map(u64::from),
            DW_CFA_nop => {}
            DW_CFA_def_cfa => self.rules.cfa = (register(code)?, number(code)? as i64),
            DW_CFA_def_cfa_register => self.rules.cfa.0 = register(code)?,
            DW_CFA_def_cfa_offset => self.rules.cfa.1 = number(code)? as i64,
            DW_CFA_remember_state if self.remembered.len() < MAX_REMEMBERED => {
                self.remembered.push(self.rules.clone());
            }
            DW_CFA_restore_state => self.rules = self.remembered.pop()?,
            operation => {
                let own = register(code)?;
                let rule = match operation {
                    DW_CFA_undefined => None,
                    DW_CFA_same_value => own.map(Rule::In),
                    DW_CFA_register => register(code)?.map(Rule::In),
                    DW_CFA_offset_extended => Some(Rule::Saved(scaled(number(code)? as i64))),
                    DW_CFA_offset_extended_sf => {
                        Some(Rule::Saved(scaled(code.read_sleb128().ok()?)))
                    }
                    DW_CFA_restore_extended => {
                        own.and_then(|own| self.initial_rules.get(&own).copied())
                    }
                    // Optimised code has these for the return address, and for the end of an epilogue.
                    DW_CFA_expression | DW_CFA_val_expression => {
                        let length = number(code)? as usize;
                        code.skip(length).ok().map(|()| None)?
                    }
                    _ => return None,
                };
                match (own, rule) {
                    (Some(own), Some(rule)) => drop(self.rules.registers.insert(own, rule)),
                    (Some(own), None) => drop(self.rules.registers.remove(&own)),
                    (None, _) => {}
                }
            }
        }
        Some(0)
    }
}

impl Cubin {
    pub(crate) fn frame_rules(&self, address: u64) -> Option<FrameRules> {
        self.frame_table
            .get_or_init(|| FrameTable::of(self.section(".debug_frame")))
            .rules_at(address)
    }
}
