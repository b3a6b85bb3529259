//! The arithmetic of DWARF expressions.

use crate::{
    ValueError,
    error::{Result, unavailable},
    number::{Number, Shape},
    syntax::Binary,
};

pub(super) type Op = gimli::Operation<acctrace_symbols::DwarfReader>;

#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// `None` for the generic type, a word whose sign depends on the operation.
    pub(super) shape: Option<Shape>,
    pub(super) bits: u128,
}

impl Operand {
    pub(super) fn new(shape: Option<Shape>, bits: u128) -> Self {
        Self { shape, bits: Number::new(shape.unwrap_or(Shape::ADDRESS), bits).bits }
    }

    pub(super) fn generic(value: u64) -> Self {
        Self::new(None, value.into())
    }

    pub(super) fn size(self) -> u64 {
        self.shape.map_or(8, Shape::size)
    }

    pub(super) fn convert(self, shape: Option<Shape>) -> Self {
        Self::new(shape, self.number(false).convert(shape.unwrap_or(Shape::ADDRESS)).bits)
    }

    fn number(self, is_signed: bool) -> Number {
        Number::new(self.shape.unwrap_or(Shape::Integer { size: 8, is_signed }), self.bits)
    }
}

pub(super) fn calculate(
    operation: &Op,
    mut pop: impl FnMut() -> Result<Operand>,
) -> Result<Operand> {
    let mut unary = |apply: &dyn Fn(Number) -> u128| {
        pop().map(|top| Operand::new(top.shape, apply(top.number(true))))
    };
    let operator = match operation {
        Op::PlusConstant { value } => return unary(&|top| top.bits.wrapping_add((*value).into())),
        Op::Not => return unary(&|top| !top.bits),
        Op::Neg => return unary(&|top| top.negated().bits),
        Op::Abs => return unary(&|top| if top.is_negative() { top.negated() } else { top }.bits),
        Op::Plus => Binary::Add,
        Op::Minus => Binary::Subtract,
        Op::Mul => Binary::Multiply,
        Op::Div => Binary::Divide,
        Op::Mod => Binary::Remainder,
        Op::And => Binary::And,
        Op::Or => Binary::Or,
        Op::Xor => Binary::Xor,
        Op::Shl => Binary::ShiftLeft,
        Op::Shr | Op::Shra => Binary::ShiftRight,
        Op::Eq => Binary::Equal,
        Op::Ne => Binary::NotEqual,
        Op::Lt => Binary::Less,
        Op::Le => Binary::LessOrEqual,
        Op::Gt => Binary::Greater,
        Op::Ge => Binary::GreaterOrEqual,
        _ => return Err(unavailable("its location uses a DWARF operation that is not supported")),
    };
    let (right, left) = (pop()?, pop()?);
    let is_signed = !matches!(operation, Op::Mod | Op::Shr);
    let (mut first, second) = (left.number(is_signed), right.number(is_signed));
    if matches!(operator, Binary::ShiftLeft | Binary::ShiftRight) {
        first = Number::new(Shape::Integer { size: left.size(), is_signed }, left.bits);
    } else if left.shape != right.shape {
        // clang mixes them, and DWARF does not say what that means.
        return Err(ValueError::OptimisedOut);
    }
    let result = first.apply(operator, second).map_err(|_| ValueError::OptimisedOut)?;
    Ok(Operand::new(left.shape.filter(|_| operator.holds(None).is_none()), result.bits))
}
