//! C's operators on numbers and pointers.

use crate::{
    Scope, Type, Value,
    dwarf::Language,
    error::{Result, invalid},
    library::View,
    number::{Number, Shape},
    storage::Home,
    syntax::{Binary, Unary},
    types::{Class, Kind},
};

impl Scope<'_> {
    pub(super) fn unary(&self, operator: Unary, operand: Value) -> Result<Value> {
        let is_rust_integer = self.language() == Language::Rust
            && matches!(operand.ty.class(), Some(Class::Integer { .. }));
        let number = match operator {
            Unary::AddressOf => return self.address_of(operand),
            Unary::Dereference => return self.contents_of(operand),
            Unary::Not if !is_rust_integer => return Ok(self.truth(!self.is_true(&operand)?)),
            Unary::Not => self.number(&operand)?,
            _ => self.promoted(&self.referent(operand)?)?,
        };
        Ok(self.result(match operator {
            Unary::Plus => number,
            Unary::Negate => number.negated(),
            _ => number.apply(Binary::Xor, Number::new(number.shape, u128::MAX))?,
        }))
    }

    pub(super) fn binary(&self, operator: Binary, left: Value, right: Value) -> Result<Value> {
        let is_comparison = operator.holds(None).is_some();
        if is_comparison && (self.is_text(&left) || self.is_text(&right)) {
            let order = self.text(left)?.cmp(&self.text(right)?);
            return Ok(self.truth(operator.holds(Some(order)) == Some(true)));
        }
        let (mut left, mut right) = (self.operand(left)?, self.operand(right)?);
        if let Some((one, other)) = left.ty.pointee().zip(right.ty.pointee())
            && left.ty.address_class() != right.ty.address_class()
        {
            let (one, other) = (one.pointer_to(), other.pointer_to());
            (left, right) = (self.cast(left, one)?, self.cast(right, other)?);
        }
        let (first, second) = (self.promoted(&left)?, self.promoted(&right)?);
        match (operator, left.ty.pointee(), right.ty.pointee()) {
            (Binary::Subtract, Some(one), Some(other)) => {
                let stride = self.stride(one)?;
                if stride != self.stride(other)? {
                    return Err(invalid("these pointers are to types of different sizes"));
                }
                let bytes = first.bits.wrapping_sub(second.bits) as i64;
                return Ok(Value::integer(bytes.wrapping_div(stride.max(1)) as u64, 8, true));
            }
            (Binary::Add, Some(_), Some(_)) => return Err(invalid("pointers cannot be added")),
            (Binary::Add, Some(target), None) => {
                return self.advance(&left, target, self.integer(right)?);
            }
            (Binary::Subtract, Some(target), None) => {
                return self.advance(&left, target, self.integer(right)?.wrapping_neg());
            }
            (Binary::Add, None, Some(target)) => {
                return self.advance(&right, target, self.integer(left)?);
            }
            _ => {}
        }
        let result = if matches!(operator, Binary::ShiftLeft | Binary::ShiftRight) {
            match second.bits < u128::from(first.shape.size()) * 8 {
                true => first.apply(operator, second),
                false => {
                    Err(invalid("a shift must count from 0 to less than the width of its operand"))
                }
            }
        } else {
            let shape = first.shape.common(second.shape);
            first.convert(shape).apply(operator, second.convert(shape))
        };
        let result =
            result.or_else(|error| if self.types_only.get() { Ok(first) } else { Err(error) })?;
        Ok(if is_comparison { self.truth(!result.is_zero()) } else { self.result(result) })
    }

    /// Rust's operators see through a reference to a number.
    fn operand(&self, value: Value) -> Result<Value> {
        let is_to_number = value.ty.pointee().is_some_and(|target| target.class().is_some());
        self.decayed(if is_to_number { self.borrowed(value)? } else { value })
    }

    fn promoted(&self, value: &Value) -> Result<Number> {
        let number = self.number(value)?;
        let fits_an_int = value.width.is_some_and(|width| width < 32);
        Ok(number.convert(if fits_an_int { Shape::INT } else { number.shape.promoted() }))
    }

    fn stride(&self, target: &Type) -> Result<i64> {
        match target.plain().kind() {
            Kind::Void | Kind::Function { .. } => Ok(1),
            _ => Ok(self.size_of(target)? as i64),
        }
    }

    fn advance(&self, pointer: &Value, target: &Type, count: i64) -> Result<Value> {
        let address = (self.number(pointer)?.bits as u64)
            .wrapping_add_signed(count.wrapping_mul(self.stride(target)?));
        let origin = self.origin_of(pointer)?;
        Ok(Value { origin, ..Value::of_bits(pointer.ty.clone(), address.into()) })
    }

    /// A literal has no address to compare, and a library's string is no pointer.
    fn is_text(&self, value: &Value) -> bool {
        let is_literal = matches!(value.home, Home::Nowhere)
            && value.ty.elements().is_some()
            && value.contents().is_some();
        let view = self.borrowed(value.clone()).ok().and_then(|value| self.view(&value));
        is_literal || matches!(view, Some(Ok(View::Text { .. })))
    }
}
