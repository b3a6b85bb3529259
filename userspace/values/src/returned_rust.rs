//! Rust fixes no way to return a value, but rustc gives one or two scalars a register each.

use crate::{
    Scope, Type,
    error::Result,
    number::Shape,
    returned::{INTEGER_REGISTERS, SSE_REGISTERS},
    storage::{Home, Piece},
    types::{Class, Kind, Member, Position},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Scalar {
    bit: u64,
    bits: u64,
    is_float: bool,
    /// Only its lowest bit is set in the register.
    is_flag: bool,
}

impl Scope<'_> {
    /// `None` unless it is certain. A struct never is: it may come from an `extern "C"` function.
    pub(crate) fn returned_by_rust(&self, ty: &Type) -> Option<Result<Vec<Piece>>> {
        let (scalars, size) = (self.scalars(ty)?, ty.size().filter(|size| *size <= 16)?);
        let (mut integer, mut sse) = (INTEGER_REGISTERS.into_iter(), SSE_REGISTERS.into_iter());
        let zeros = |bits| Home::Pieces(vec![Piece::constant([0; 16])]).pieces(0, bits);
        let (mut pieces, mut end) = (Vec::new(), 0);
        for Scalar { bit, bits, is_float, is_flag } in scalars {
            let register =
                match self.dwarf_register(if is_float { sse.next() } else { integer.next() }?) {
                    Ok(register) => Home::Pieces(register),
                    Err(error) => return Some(Err(error)),
                };
            let bits = if is_flag { 1 } else { bits };
            pieces.extend(zeros(bit.checked_sub(end)?));
            pieces.extend(register.pieces(0, bits));
            end = bit.checked_add(bits)?;
        }
        pieces.extend(zeros((size * 8).checked_sub(end)?));
        Some(Ok(pieces))
    }

    /// In the order of their offsets.
    fn scalars(&self, ty: &Type) -> Option<Vec<Scalar>> {
        let (name, layout) = (ty.record()?.name()?, self.layout(ty).ok()?);
        if name.starts_with(['(', '&', '*']) {
            let mut pair = layout.members.iter().map(scalar).collect::<Option<Vec<_>>>()?;
            pair.sort();
            return (pair.len() == 2).then_some(pair);
        }
        let enums = ["core::option::Option<", "core::result::Result<"];
        enums.iter().find(|start| name.starts_with(**start))?;
        let (tag, mut fields) = (scalar(layout.discriminant.as_ref()?)?, Vec::new());
        for (_, variant) in &layout.variants {
            let members = self.layout(&variant.ty).ok()?.members.iter();
            for member in members.filter(|member| member.ty.size() != Some(0)) {
                fields.push(scalar(member)?);
            }
        }
        fields.dedup();
        match fields[..] {
            // The tag is a value that the field never has.
            [field] if (field.bit, field.bits) == (tag.bit, tag.bits) => Some(vec![tag]),
            [field] => Some(vec![Scalar { is_flag: true, ..tag }, field]),
            _ => None,
        }
    }
}

fn scalar(member: &Member) -> Option<Scalar> {
    let (Position::At { bit, width: None }, shape) = (&member.position, member.ty.shape()?) else {
        return None;
    };
    let is_float = matches!(shape, Shape::Float(_));
    // An enum with two variants may be a flag as well.
    let is_known = !matches!(member.ty.plain().kind(), Kind::Enum { .. })
        && (if is_float { 4..=8 } else { 1..=8 }).contains(&shape.size());
    let is_flag = member.ty.class() == Some(Class::Boolean);
    is_known.then_some(Scalar { bit: *bit, bits: shape.size() * 8, is_float, is_flag })
}
