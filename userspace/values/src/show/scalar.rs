//! Numbers, enumerations and pointers.

use super::{Printer, text};
use crate::{
    Type, Value,
    error::Result,
    float::Float,
    number::{Number, Shape, extend, little_endian},
    types::{Class, Kind, Position},
};

impl Printer<'_> {
    pub(super) fn scalar(&mut self, value: &Value) -> Result<()> {
        let ty = value.ty.plain();
        if ty.is_reference() {
            if self.format.letter.is_none() {
                self.put(format!("@{:#x}: ", self.scope.number(value)?.bits));
            }
            return self.referent(value);
        } else if ty.shape().is_none() {
            self.composite(ty, &self.scope.bytes_of(value)?);
            return Ok(());
        }
        let number = self.scope.number(value)?;
        if let Some(letter) = self.format.letter {
            self.formatted(number, letter, ty);
            return Ok(());
        }
        match (ty.kind(), number.shape) {
            (_, Shape::Float(format)) => self.put(format.text(number.bits)),
            _ if ty.is_untyped() => self.formatted(number, 'z', ty),
            _ if value.is_from_device() => self.put(format!("{:#x}", number.bits)),
            (Kind::Pointer { target, .. }, _) => {
                self.pointer(self.scope.target_address(value)?, target)
            }
            (Kind::MemberPointer { class, .. }, _) => self.member_pointer(class, number),
            (Kind::Enum { .. }, _) => self.put(enumeration(ty, number)),
            (Kind::Base { class: Class::Boolean, .. }, _) if number.bits <= 1 => {
                self.put((number.bits == 1).to_string())
            }
            (Kind::Base { class: Class::Character { .. }, .. }, _) => self.character(number, ty),
            _ => self.put(decimal(number)),
        }
        Ok(())
    }

    /// A reference may lead back to the object that holds it.
    fn referent(&mut self, reference: &Value) -> Result<()> {
        self.once(&self.scope.dereference(reference)?, "{...}");
        Ok(())
    }

    pub(super) fn implied_pointer(&mut self, pointer: &Value) -> Result<()> {
        self.put("<synthetic pointer>");
        if !pointer.ty.is_reference() {
            return Ok(());
        }
        self.put(": ");
        self.referent(pointer)
    }

    fn composite(&mut self, ty: &Type, bytes: &[u8]) {
        let (first, second) = bytes.split_at(bytes.len() / 2);
        let (first, second) = (little_endian(first), little_endian(second));
        match ty.kind() {
            Kind::Base { class: Class::Complex(format), .. } => {
                self.put(format!("{} + {}i", format.text(first), format.text(second)));
            }
            Kind::Base { name, size: 0, .. } => self.put(name),
            // The Itanium ABI marks a virtual function by an odd offset in the vtable.
            Kind::MemberPointer { .. } if first & 1 == 1 => {
                self.put(format!("&virtual table offset {}", first / 8))
            }
            Kind::MemberPointer { .. } if first == 0 => self.put("NULL"),
            Kind::MemberPointer { .. } => self.address(first as u64),
            _ => self.put(format!("<a '{ty}' cannot be shown>")),
        }
    }

    fn member_pointer(&mut self, class: &Type, offset: Number) {
        let members = self.scope.layout(class).map_or(&[][..], |layout| &layout.members);
        let found = members.iter().find(|member| {
            !member.is_base && matches!(member.position, Position::At { bit, .. } if u128::from(bit / 8) == offset.bits)
        });
        self.put(match found.and_then(|member| member.name.as_ref()) {
            _ if offset.bits == u128::MAX => "NULL".into(),
            Some(name) => format!("&{class}::{name}"),
            None => decimal(offset),
        });
    }

    fn character(&mut self, number: Number, ty: &Type) {
        self.put(format!("{} {}", decimal(number), text::character(number.bits, ty)));
    }

    fn pointer(&mut self, address: u64, target: &Type) {
        self.address(address);
        if address != 0 && text::is_character(target) && !target.is_rust() {
            self.put(" ");
            self.terminated_string(address, target);
        }
    }

    pub(super) fn address(&mut self, address: u64) {
        self.put(format!("{address:#x}"));
        match self.scope.machine.space().symbol_at(address) {
            Some((name, 0)) => self.put(format!(" <{}>", plain_symbol(&name))),
            Some((name, offset)) => self.put(format!(" <{}+{offset}>", plain_symbol(&name))),
            None => {}
        }
    }

    /// As in gdb, the integer formats show a float's whole part.
    fn formatted(&mut self, number: Number, letter: char, ty: &Type) {
        let integer = match number.shape {
            Shape::Float(format) if letter == 'f' => return self.put(format.text(number.bits)),
            Shape::Float(_) => number.convert(Shape::Integer { size: 8, is_signed: true }),
            Shape::Integer { .. } => number,
        };
        let width = integer.shape.size() * 8;
        let unsigned = extend(integer.bits, width, false);
        match letter {
            'x' => self.put(format!("{unsigned:#x}")),
            'z' => self.put(format!("0x{unsigned:0digits$x}", digits = width as usize / 4)),
            'o' if unsigned != 0 => self.put(format!("0{unsigned:o}")),
            't' => self.put(format!("{unsigned:b}")),
            'd' => self.put((extend(integer.bits, width, true) as i128).to_string()),
            'a' => self.address(integer.bits as u64),
            'c' if text::is_character(ty) => self.character(integer, ty),
            'c' => {
                let byte = Shape::Integer { size: 1, is_signed: integer.shape.is_signed() };
                self.character(integer.convert(byte), &Type::character());
            }
            'f' if width == 32 => self.put(Float::Single.text(unsigned)),
            'f' if width == 64 => self.put(Float::Double.text(unsigned)),
            'f' => self.put(decimal(integer)),
            _ => self.put(unsigned.to_string()),
        }
    }
}

/// The demangler writes `{vtable(X)}`.
fn plain_symbol(name: &str) -> String {
    let class = name.strip_prefix("{vtable(").and_then(|rest| rest.strip_suffix(")}"));
    class.map_or_else(|| name.into(), |class| format!("vtable for {class}"))
}

fn decimal(number: Number) -> String {
    if number.shape.is_signed() {
        (number.bits as i128).to_string()
    } else {
        number.bits.to_string()
    }
}

fn enumeration(ty: &Type, number: Number) -> String {
    let (enumerators, Kind::Enum { die, .. }) = (ty.enumerators(), ty.kind()) else {
        return decimal(number);
    };
    let mut qualifiers: Vec<_> = die.qualifiers().into_iter().rev().map(|each| each.name).collect();
    qualifiers.extend(die.name().filter(|_| die.has(gimli::DW_AT_enum_class)));
    let qualified =
        |name: &str| qualifiers.iter().map(|each| format!("{each}::")).collect::<String>() + name;
    if let Some((name, _)) = enumerators.iter().find(|(_, value)| *value == number.bits) {
        return qualified(name);
    }
    let are_flags =
        !enumerators.is_empty() && enumerators.iter().all(|(_, value)| value.count_ones() <= 1);
    if !are_flags || number.bits == 0 || number.is_negative() || ty.is_rust() {
        return decimal(number);
    }
    let (mut names, mut rest) = (Vec::new(), number.bits);
    for (name, flag) in &enumerators {
        if rest & flag != 0 {
            names.push(qualified(name));
            rest &= !flag;
        }
    }
    names.extend((rest != 0).then(|| format!("unknown: {rest:#x}")));
    format!("({})", names.join(" | "))
}
