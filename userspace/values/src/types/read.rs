//! From DWARF to types.

use std::cell::Cell;

use gimli::constants::*;

use super::{Class, Kind, Record, Type, builtin::usual_spelling};
use crate::{
    dwarf::{Attribute, Constant as _, Die, Language, is_record},
    error::{Result, damaged},
    float::Float,
    number::extend,
};

const MAX_DEPTH: usize = 48;
const MAX_ENTRIES: usize = 2048;
const MAX_DIMENSIONS: usize = 16;

/// Works out a bound of an array that only the running program knows.
pub(crate) type Bounds<'a> = &'a dyn Fn(&Die, Attribute) -> Option<u64>;

struct Reader<'a> {
    bounds: Bounds<'a>,
    entries: Cell<usize>,
}

impl Type {
    pub(crate) fn read(die: &Die) -> Result<Self> {
        Reader { bounds: &|_, _| None, entries: Cell::new(0) }.read(die, 0)
    }

    /// The type of a variable or a member, or what a function returns.
    pub(crate) fn of_entry(die: &Die, bounds: Bounds) -> Result<Self> {
        Reader { bounds, entries: Cell::new(0) }.target(die, 0)
    }

    pub(crate) fn enumerator(&self, name: &str) -> Option<crate::Value> {
        let (_, bits) = self.enumerators().into_iter().find(|(each, _)| each == name)?;
        Some(crate::Value::of_bits(self.clone(), bits))
    }

    /// Names and values, unless this is no enumeration.
    pub(crate) fn enumerators(&self) -> Vec<(String, u128)> {
        let Kind::Enum { die, size, is_signed } = self.plain().kind() else { return Vec::new() };
        let enumerator = |die: Die| {
            let bits = die.own(DW_AT_const_value)?.bits()?;
            Some((die.name()?, extend(bits, size.saturating_mul(8), *is_signed)))
        };
        die.children().unwrap_or_default().into_iter().filter_map(enumerator).collect()
    }
}

#[expect(non_upper_case_globals)]
impl Reader<'_> {
    fn target(&self, die: &Die, depth: usize) -> Result<Type> {
        die.follow(DW_AT_type)
            .map_or_else(|| Ok(Type::void()), |target| self.read(&target?, depth + 1))
    }

    fn read(&self, die: &Die, depth: usize) -> Result<Type> {
        self.entries.set(self.entries.get() + 1);
        if depth > MAX_DEPTH || self.entries.get() > MAX_ENTRIES {
            return Err(damaged("a type contains itself, or is too complex"));
        }
        if let Some(signature) = die.own(DW_AT_signature) {
            return self.read(&die.resolve(signature)?, depth + 1);
        }
        let (target, language) = (|| self.target(die, depth), die.language());
        let pointer = |sigil| {
            // Only an address space of a device may have short pointers.
            let class = crate::lanes::address_class(die);
            let size =
                class.and(die.number(DW_AT_byte_size)).filter(|size| *size == 4).unwrap_or(8);
            target().map(|target| Kind::Pointer { target, sigil, name: die.name(), class, size })
        };
        let qualified = |word| target().map(|target| Kind::Qualified { word, target });
        let kind = match die.tag() {
            DW_TAG_base_type => base(die),
            DW_TAG_pointer_type => pointer("*")?,
            DW_TAG_reference_type => pointer("&")?,
            DW_TAG_rvalue_reference_type => pointer("&&")?,
            DW_TAG_const_type => qualified("const")?,
            DW_TAG_volatile_type => qualified("volatile")?,
            DW_TAG_restrict_type => qualified("restrict")?,
            DW_TAG_atomic_type => qualified("_Atomic")?,
            DW_TAG_typedef | DW_TAG_template_alias => alias(die, target()?),
            DW_TAG_array_type => return self.array(die, target()?),
            DW_TAG_enumeration_type => enumeration(die, &target()?),
            DW_TAG_subroutine_type | DW_TAG_subprogram => self.function(die, depth)?,
            DW_TAG_ptr_to_member_type => {
                let class = die.follow(DW_AT_containing_type).transpose()?;
                let class = class.map_or(Ok(Type::void()), |die| self.read(&die, depth + 1))?;
                Kind::MemberPointer { class, target: target()? }
            }
            DW_TAG_unspecified_type if die.name().is_some_and(|name| name.contains("nullptr")) => {
                Kind::pointer(Type::void(), "*", die.name())
            }
            tag if is_record(tag) => Kind::Record(Record::of(die).into()),
            _ => Kind::Unknown(die.name().unwrap_or_else(|| "<unknown type>".into())),
        };
        Ok(Type::new(kind, language))
    }

    fn function(&self, die: &Die, depth: usize) -> Result<Kind> {
        let (mut parameters, mut is_variadic) = (Vec::new(), false);
        let original = die.own(DW_AT_abstract_origin).and_then(|_| die.origin());
        for child in original.as_ref().unwrap_or(die).children()? {
            is_variadic |= child.tag() == DW_TAG_unspecified_parameters;
            if child.tag() == DW_TAG_formal_parameter {
                parameters.push(self.target(&child, depth)?);
            }
        }
        Ok(Kind::Function { returns: self.target(die, depth)?, parameters, is_variadic })
    }

    fn array(&self, die: &Die, mut element: Type) -> Result<Type> {
        let mut ranges = die.children()?;
        ranges.retain(|range| range.tag() == DW_TAG_subrange_type);
        if ranges.len() > MAX_DIMENSIONS {
            return Err(damaged("an array has too many dimensions"));
        }
        let is_vector = die.has(DW_AT_GNU_vector);
        for range in ranges.iter().rev() {
            let bound = |name| {
                range.with(name, |holder, value| match value.clone().bits() {
                    Some(bits) => Some(bits as u64),
                    None => (self.bounds)(holder, value),
                })?
            };
            let last = || bound(DW_AT_upper_bound).map(|last| last.wrapping_add(1));
            let length = bound(DW_AT_count).or_else(last).filter(|length| *length != u64::MAX);
            element = Type::new(Kind::Array { element, length, is_vector }, die.language());
        }
        Ok(if ranges.is_empty() { element.array_of(None) } else { element })
    }
}

#[expect(non_upper_case_globals)]
fn base(die: &Die) -> Kind {
    let name = usual_spelling(&die.name().unwrap_or_else(|| "?".into()));
    let size = die.number(DW_AT_byte_size).unwrap_or(0);
    let Some(Attribute::Encoding(encoding)) = die.own(DW_AT_encoding) else {
        return Kind::Unknown(name);
    };
    let class = match encoding {
        DW_ATE_signed if name == "wchar_t" => Some(Class::Character { is_signed: true }),
        DW_ATE_signed => Some(Class::Integer { is_signed: true }),
        DW_ATE_unsigned | DW_ATE_address => Some(Class::Integer { is_signed: false }),
        DW_ATE_signed_char => Some(Class::Character { is_signed: true }),
        DW_ATE_unsigned_char | DW_ATE_UTF => Some(Class::Character { is_signed: false }),
        DW_ATE_boolean => Some(Class::Boolean),
        DW_ATE_float => Float::of(size, &name).map(Class::Float),
        DW_ATE_complex_float => Float::of(size / 2, &name).map(Class::Complex),
        _ => None,
    };
    // A _BitInt leaves its padding undefined.
    match class.filter(|_| size <= 32 && !name.contains("_BitInt")) {
        Some(class) => Kind::Base { name, class, size },
        None => Kind::Unknown(name),
    }
}

/// In C the wide characters are only aliases of integers.
fn alias(die: &Die, mut target: Type) -> Kind {
    if let Some(name @ ("wchar_t" | "char16_t" | "char32_t")) = die.name().as_deref()
        && let Some((Class::Integer { is_signed }, size)) = target.class().zip(target.size())
    {
        let kind = Kind::Base { name: name.into(), class: Class::Character { is_signed }, size };
        target = Type::new(kind, Language::C);
    }
    Kind::Alias { die: die.clone(), target }
}

fn enumeration(die: &Die, underlying: &Type) -> Kind {
    let has_negative = || {
        let is_negative =
            |each: &Die| matches!(each.own(DW_AT_const_value), Some(Attribute::Sdata(..0)));
        die.children().unwrap_or_default().iter().any(is_negative)
    };
    let is_signed = underlying.shape().map_or_else(has_negative, |shape| shape.is_signed());
    match die.number(DW_AT_byte_size).or(underlying.size()) {
        Some(size) => Kind::Enum { die: die.clone(), size, is_signed },
        None => Kind::Unknown(die.name().unwrap_or_default()),
    }
}
