//! The call frame information of ROCm's compiler. gimli does not read its extensions, so the few
//! forms that it emits are read here; any other leaves the function to `prologue`.

#![allow(non_upper_case_globals)]

use std::collections::HashMap;

use gimli::{DwCfa, DwOp, EndianSlice, LittleEndian, Reader as _, constants::*};

use super::{Kept, RETURN_ADDRESS, Rules, STACK_POINTER, Vector};
use crate::helper::gpu::Bank;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

const PC_COLUMN: u64 = 16;
const DEFINE_CFA_IN_SPACE: DwCfa = DwCfa(0x30);
/// `DW_OP_LLVM_offset_uconst`, as an operation of its own and after `DW_OP_LLVM_user`.
const OFFSET_BY_CONSTANT: [&[u8]; 2] = [&[0xe4], &[0xe9, 0x05]];

#[derive(Clone, Copy)]
enum Rule<'a> {
    Undefined,
    /// From the CFA, in bytes of the wave's private memory.
    Offset(i64),
    Register(u64),
    Expression(Bytes<'a>),
}

#[derive(Default)]
struct Row<'a> {
    cfa: Option<(u64, i64)>,
    columns: HashMap<u64, Rule<'a>>,
}

fn register(number: u64) -> Option<(Bank, u32)> {
    let (bank, first) = match number {
        32..96 => (Bank::Scalar, 32),
        1088..1130 => (Bank::Scalar, 1024),
        1536..1792 | 2560..2816 => (Bank::Vector, number & !0xff),
        2048..2304 | 3072..3328 => (Bank::Accumulator, number & !0xff),
        _ => return None,
    };
    Some((bank, (number - first) as u32))
}

fn block<'a>(bytes: &mut Bytes<'a>) -> Option<Bytes<'a>> {
    let length = bytes.read_uleb128().ok()?;
    bytes.split(length as usize).ok()
}

/// What follows its length.
fn entry<'a>(bytes: &mut Bytes<'a>) -> Option<Bytes<'a>> {
    let length = bytes.read_u32().ok()?;
    bytes.split(length as usize).ok()
}

/// Takes `code` if it comes next.
fn takes(bytes: &mut Bytes<'_>, code: &[u8]) -> bool {
    bytes.starts_with(code) && bytes.skip(code.len()).is_ok()
}

fn named_register(code: &mut Bytes<'_>) -> Option<u64> {
    takes(code, &[DW_OP_regx.0]).then(|| code.read_uleb128().ok())?
}

fn constant_offset(code: &mut Bytes<'_>) -> Option<u64> {
    OFFSET_BY_CONSTANT.iter().any(|it| takes(code, it)).then(|| code.read_uleb128().ok())?
}

/// Takes a scalar register or a lane of a vector register, which may be a piece.
fn word(code: &mut Bytes<'_>) -> Option<Kept> {
    let (bank, number) = register(named_register(code)?)?;
    let mut bit = constant_offset(code).unwrap_or(0).checked_mul(8)?;
    if takes(code, &[DW_OP_bit_piece.0, 32]) {
        bit = code.read_uleb128().ok()?;
    }
    takes(code, &[DW_OP_piece.0, 4]);
    Some(match bank {
        Bank::Scalar => Kept::Scalar(number, 0),
        _ => Kept::Lane(Vector::Register(bank, number), (bit / 32).try_into().ok()?),
    })
}

impl<'a> Row<'a> {
    /// Runs the instructions for the first `reach` bytes of the function.
    fn run(&mut self, mut code: Bytes<'a>, factors: (u64, i64), mut reach: u64) -> Option<()> {
        while let Ok(byte) = code.read_u8() {
            let (operation, small) =
                (DwCfa(if byte < 0x40 { byte } else { byte & 0xc0 }), u64::from(byte & 0x3f));
            let mut number = || code.read_uleb128().ok();
            let factored = |offset: u64| Rule::Offset((offset as i64).wrapping_mul(factors.1));
            let mut advance = 0;
            match operation {
                DW_CFA_nop => {}
                DW_CFA_advance_loc => advance = small,
                DW_CFA_advance_loc1 => advance = code.read_u8().ok()?.into(),
                DW_CFA_advance_loc2 => advance = code.read_u16().ok()?.into(),
                DW_CFA_advance_loc4 => advance = code.read_u32().ok()?.into(),
                DW_CFA_offset => _ = self.columns.insert(small, factored(number()?)),
                DW_CFA_offset_extended => _ = self.columns.insert(number()?, factored(number()?)),
                DW_CFA_undefined => _ = self.columns.insert(number()?, Rule::Undefined),
                DW_CFA_register => _ = self.columns.insert(number()?, Rule::Register(number()?)),
                DW_CFA_expression => {
                    _ = self.columns.insert(number()?, Rule::Expression(block(&mut code)?))
                }
                DW_CFA_same_value | DW_CFA_restore_extended => _ = self.columns.remove(&number()?),
                DW_CFA_restore => _ = self.columns.remove(&small),
                DEFINE_CFA_IN_SPACE => {
                    (self.cfa, _) = (Some((number()?, number()? as i64)), number()?)
                }
                DW_CFA_def_cfa_register => self.cfa = Some((number()?, self.cfa?.1)),
                DW_CFA_def_cfa_offset => self.cfa = Some((self.cfa?.0, number()? as i64)),
                // A lane's pointer, which is scaled to the wave's.
                DW_CFA_def_cfa_expression => {
                    self.cfa = Some((named_register(&mut block(&mut code)?)?, 0))
                }
                _ => return None,
            }
            let Some(rest) = reach.checked_sub(advance.checked_mul(factors.0)?) else { break };
            reach = rest;
        }
        Some(())
    }

    fn rules(&self, unit: u32) -> Option<Rules> {
        let (base, from_base) = self.cfa?;
        let (Bank::Scalar, base) = register(base)? else { return None };
        let at = |offset: i64| (from_base.wrapping_add(offset) / i64::from(unit)) as i32;
        let kept = |bank, rule| match (bank, rule) {
            (_, Rule::Undefined) => None,
            (Bank::Scalar, Rule::Offset(offset)) => {
                Some(Kept::Lane(Vector::Stack(base, at(offset)), 0))
            }
            (Bank::Scalar, Rule::Register(other)) => Some(Kept::Scalar(register(other)?.1, 0)),
            (Bank::Scalar, Rule::Expression(mut code)) => {
                word(&mut code).filter(|_| code.is_empty())
            }
            (_, Rule::Offset(offset)) => Some(Kept::Whole(Vector::Stack(base, at(offset)))),
            (_, Rule::Register(other)) => {
                register(other).map(|it| Kept::Whole(Vector::Register(it.0, it.1)))
            }
            // The lanes that were active are on the stack.
            (_, Rule::Expression(mut code)) => {
                named_register(&mut code)?;
                (DwOp(code.read_u8().ok()?) == DW_OP_swap).then_some(())?;
                Some(Kept::Whole(Vector::Stack(base, at(constant_offset(&mut code)? as i64))))
            }
        };
        let mut rules = HashMap::from_iter(self.columns.iter().filter_map(|(column, rule)| {
            let (bank, number) = register(*column)?;
            Some(((bank, number), kept(bank, *rule).unwrap_or(Kept::Lost)))
        }));
        let Rule::Expression(mut code) = *self.columns.get(&PC_COLUMN)? else { return None };
        for number in RETURN_ADDRESS {
            rules.insert((Bank::Scalar, number), word(&mut code)?);
        }
        rules.insert((Bank::Scalar, STACK_POINTER), Kept::Scalar(base, at(0)));
        Some(Rules(rules))
    }
}

/// `unit` is how many bytes of the wave's private memory the stack pointer counts as one.
pub(crate) fn rules(debug_frame: &[u8], address: u64, unit: u32) -> Option<Rules> {
    let mut rest = Bytes::new(debug_frame, LittleEndian);
    let (common, reach, code) = loop {
        let mut entry = entry(&mut rest)?;
        if let common @ ..=0xffff_fffe = entry.read_u32().ok()?
            && let reach = address.wrapping_sub(entry.read_u64().ok()?)
            && reach < entry.read_u64().ok()?
        {
            break (common, reach, entry);
        }
    };
    let mut common = entry(&mut Bytes::new(debug_frame.get(common as usize..)?, LittleEndian))?;
    common.skip(5).ok()?;
    // Version 4 has the sizes of an address and a segment after the augmentation.
    common.read_null_terminated_slice().ok()?;
    takes(&mut common, &[8, 0]).then_some(())?;
    let factors = (common.read_uleb128().ok()?, common.read_sleb128().ok()?);
    common.read_uleb128().ok()?;
    let mut row = Row::default();
    row.run(common, factors, 0)?;
    row.run(code, factors, reach)?;
    row.rules(unit)
}
