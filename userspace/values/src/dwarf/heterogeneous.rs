//! LLVM's extensions of DWARF for GPUs, in which places are on the stack and have address spaces.

use acctrace_symbols::{DwarfReader, SpaceName};
use gimli::{Operation, Reader as _};

use super::{
    Code, Die,
    interpreter::{MAX_PIECES, Run},
    operand::{Op, Operand},
};
use crate::{
    Scope, ValueError,
    error::{Result, damaged, unavailable},
    storage::{Home, Piece, Source},
};

/// `DW_OP_LLVM_user`, which the number of the extension follows.
const USER: u8 = 0xe9;
const FORM_ADDRESS: u64 = 2;
const PUSH_LANE: u64 = 3;
const OFFSET: u64 = 4;
const OFFSET_BY_CONSTANT: u64 = 5;
const BIT_OFFSET: u64 = 6;
const UNDEFINED: u64 = 8;
const REGISTER_IN_SPACE: u64 = 9;
const PIECE_END: u64 = 10;
/// A lane is given its own element of a vector register, and no other.
const ELEMENT_BITS: u64 = 32;

enum Item {
    Value(Operand),
    Place(Home),
    /// More pieces may follow.
    Open(Vec<Piece>),
}

/// Takes the next operation if it is an extension. Older compilers gave each a code of its own.
fn extension(code: &mut DwarfReader) -> Option<u64> {
    let mut rest = code.clone();
    let number = match rest.read_u8().ok()? {
        USER => rest.read_uleb128().ok()?,
        old @ 0xe1..=0xe8 => u64::from(old - 0xdf),
        old @ 0xea..=0xec => u64::from(old - 0xe0),
        _ => return None,
    };
    *code = rest;
    Some(number)
}

pub(super) fn is_heterogeneous(die: &Die, code: &Code) -> bool {
    let mut rest = code.0.clone();
    while extension(&mut rest).is_none() {
        match Operation::parse(&mut rest, die.unit().encoding()) {
            Ok(Op::Deref { space: true, .. }) => return true,
            Ok(_) => {}
            Err(_) => return false,
        }
    }
    true
}

impl Scope<'_> {
    /// The generic address of a frame base that is a register, where the device gives one.
    pub(super) fn lane_base(&self, function: &Die, base: &Code) -> Option<u64> {
        let bases = &self.lane_frame()?.bases;
        let first = Operation::parse(&mut base.0.clone(), function.unit().encoding()).ok()?;
        let Op::Register { register } = first else { return None };
        bases.iter().find(|each| each.0 == u64::from(register.0)).map(|each| each.1)
    }
}

#[derive(Default)]
struct Items(Vec<Item>);

impl Items {
    fn pop(&mut self) -> Result<Item> {
        self.0.pop().ok_or_else(|| damaged("a location takes from an empty stack"))
    }

    fn number(&mut self) -> Result<u64> {
        match self.pop()? {
            Item::Value(value) => Ok(value.bits as u64),
            Item::Place(Home::Memory(address)) => Ok(address),
            _ => Err(damaged("a location calculates with a place")),
        }
    }

    fn place(&mut self) -> Result<Home> {
        Ok(match self.pop()? {
            Item::Value(value) => Home::Memory(value.bits as u64),
            Item::Place(home) => home,
            Item::Open(pieces) => Home::Pieces(pieces),
        })
    }

    fn add_piece(&mut self, from_bit: u64, bits: u64) -> Result<()> {
        let is_given = !matches!(self.0.last(), None | Some(Item::Open(_)));
        let pieces = if is_given { self.place()? } else { Home::Nowhere }.pieces(from_bit, bits);
        match self.0.last_mut() {
            Some(Item::Open(open)) if open.len() < MAX_PIECES => open.extend(pieces),
            _ => self.0.push(Item::Open(pieces)),
        }
        Ok(())
    }
}

fn moved(home: Home, bits: i64) -> Result<Home> {
    let Home::Pieces(pieces) = &home else {
        return match home {
            Home::Memory(at) if bits % 8 == 0 => Ok(Home::Memory(at.wrapping_add_signed(bits / 8))),
            _ => Err(ValueError::OptimisedOut),
        };
    };
    let all = pieces.iter().fold(0, |sum: u64, piece| sum.saturating_add(piece.bits));
    let is_register = matches!(pieces[..], [Piece { source: Source::Register(..), .. }]);
    let reach = if is_register { ELEMENT_BITS } else { all };
    let bits = u64::try_from(bits).ok().filter(|bits| *bits < reach.min(all));
    bits.map(|bits| Home::Pieces(home.pieces(bits, all - bits))).ok_or(ValueError::OptimisedOut)
}

impl Run<'_> {
    pub(super) fn place(mut self, code: Code) -> Result<Home> {
        let (mut rest, mut items) = (code.0, Items::default());
        while !rest.is_empty() {
            self.scope.spend()?;
            match extension(&mut rest) {
                Some(number) => self.extended(number, &mut rest, &mut items)?,
                None => {
                    let operation = Operation::parse(&mut rest, self.die.unit().encoding())?;
                    self.standard(operation, &mut items)?
                }
            }
        }
        items.place()
    }

    /// A frame base is generic already.
    fn in_space(&self, space: u64, address: u64) -> Result<Home> {
        let window = self.scope.machine.lanes().and_then(|it| it.window(SpaceName::Class(space)));
        let window = window.ok_or_else(|| unavailable(format!("in address space {space}")))?;
        Ok(Home::Memory(if address < window { address.wrapping_add(window) } else { address }))
    }

    fn extended(&self, number: u64, rest: &mut DwarfReader, items: &mut Items) -> Result<()> {
        let mut offset = |by: Option<u64>, unit: i64| {
            let by = by.map_or_else(|| items.number(), Ok)? as i64;
            moved(items.place()?, by.saturating_mul(unit))
        };
        let home = match number {
            OFFSET => offset(None, 8)?,
            OFFSET_BY_CONSTANT => offset(Some(rest.read_uleb128()?), 8)?,
            BIT_OFFSET => offset(None, 1)?,
            FORM_ADDRESS => self.in_space(items.number()?, items.number()?)?,
            REGISTER_IN_SPACE => {
                let base = Home::Pieces(self.scope.lane_register(rest.read_uleb128()?)?);
                let base = self.read(base, 8, gimli::UnitOffset(0))?.bits as u64;
                self.in_space(items.number()?, base.wrapping_add_signed(rest.read_sleb128()?))?
            }
            UNDEFINED => Home::Pieces(Vec::new()),
            PIECE_END => items.place()?,
            PUSH_LANE => {
                items.0.push(Item::Value(Operand::generic(0)));
                return Ok(());
            }
            _ => return Err(unavailable(format!("its location needs LLVM's extension {number}"))),
        };
        items.0.push(Item::Place(home));
        Ok(())
    }

    fn standard(&mut self, operation: Op, items: &mut Items) -> Result<()> {
        let depth = items.0.len();
        let item = match operation {
            Op::Piece { size_in_bits, bit_offset } => {
                return items.add_piece(bit_offset.unwrap_or(0), size_in_bits);
            }
            Op::Swap if depth >= 2 => items.0.remove(depth - 2),
            Op::Drop => return items.pop().map(drop),
            // LLVM means the place, and not what is there.
            Op::Deref { space: true, .. } => {
                let address = items.number()?;
                Item::Place(self.in_space(items.number()?, address)?)
            }
            Op::Deref { base_type, size, .. } => {
                Item::Value(self.read(items.place()?, size.into(), base_type)?)
            }
            _ => {
                while let Some(Item::Value(value)) =
                    items.0.pop_if(|it| matches!(it, Item::Value(_)))
                {
                    self.stack.insert(0, value);
                }
                let place = self.step(operation)?;
                items.0.extend(self.stack.drain(..).map(Item::Value));
                let Some(pieces) = place else { return Ok(()) };
                Item::Place(Home::Pieces(pieces))
            }
        };
        items.0.push(item);
        Ok(())
    }
}
