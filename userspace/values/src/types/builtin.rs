//! The types that need no debug information.

use acctrace_model::parameter::Element;

use super::{Class, Kind, Type};
use crate::{
    dwarf::Language,
    float::Float,
    number::Shape,
    syntax::{Base, Derived},
};

const SIGNED: Class = Class::Integer { is_signed: true };
const UNSIGNED: Class = Class::Integer { is_signed: false };
const CHARACTER: Class = Class::Character { is_signed: true };
const BYTE: Class = Class::Character { is_signed: false };

/// The first of a class and size is what a result of arithmetic is called.
const IN_C: [(&str, Class, u64); 45] = [
    ("char", CHARACTER, 1),
    ("signed char", CHARACTER, 1),
    ("unsigned char", BYTE, 1),
    ("int8_t", SIGNED, 1),
    ("uint8_t", UNSIGNED, 1),
    ("short", SIGNED, 2),
    ("unsigned short", UNSIGNED, 2),
    ("int", SIGNED, 4),
    ("unsigned int", UNSIGNED, 4),
    ("long", SIGNED, 8),
    ("unsigned long", UNSIGNED, 8),
    ("long long", SIGNED, 8),
    ("unsigned long long", UNSIGNED, 8),
    ("__int128", SIGNED, 16),
    ("unsigned __int128", UNSIGNED, 16),
    ("bool", Class::Boolean, 1),
    ("_Bool", Class::Boolean, 1),
    ("__bf16", Class::Float(Float::Brain), 2),
    ("_Float16", Class::Float(Float::Half), 2),
    ("float", Class::Float(Float::Single), 4),
    ("double", Class::Float(Float::Double), 8),
    ("long double", Class::Float(Float::Extended), 16),
    ("_Float128", Class::Float(Float::Quad), 16),
    ("half", Class::Float(Float::Half), 2),
    ("bfloat16", Class::Float(Float::Brain), 2),
    ("e4m3", Class::Float(Float::Eight(Element::E4M3)), 1),
    ("e5m2", Class::Float(Float::Eight(Element::E5M2)), 1),
    ("e4m3fnuz", Class::Float(Float::Eight(Element::E4M3Fnuz)), 1),
    ("e5m2fnuz", Class::Float(Float::Eight(Element::E5M2Fnuz)), 1),
    ("wchar_t", CHARACTER, 4),
    ("char16_t", BYTE, 2),
    ("char32_t", BYTE, 4),
    ("int16_t", SIGNED, 2),
    ("uint16_t", UNSIGNED, 2),
    ("int32_t", SIGNED, 4),
    ("uint32_t", UNSIGNED, 4),
    ("int64_t", SIGNED, 8),
    ("uint64_t", UNSIGNED, 8),
    ("size_t", UNSIGNED, 8),
    ("ssize_t", SIGNED, 8),
    ("ptrdiff_t", SIGNED, 8),
    ("intptr_t", SIGNED, 8),
    ("uintptr_t", UNSIGNED, 8),
    ("__int128_t", SIGNED, 16),
    ("__uint128_t", UNSIGNED, 16),
];

const IN_RUST: [(&str, Class, u64); 18] = [
    ("i8", SIGNED, 1),
    ("u8", UNSIGNED, 1),
    ("i16", SIGNED, 2),
    ("u16", UNSIGNED, 2),
    ("i32", SIGNED, 4),
    ("u32", UNSIGNED, 4),
    ("i64", SIGNED, 8),
    ("u64", UNSIGNED, 8),
    ("i128", SIGNED, 16),
    ("u128", UNSIGNED, 16),
    ("isize", SIGNED, 8),
    ("usize", UNSIGNED, 8),
    ("f16", Class::Float(Float::Half), 2),
    ("f32", Class::Float(Float::Single), 4),
    ("f64", Class::Float(Float::Double), 8),
    ("f128", Class::Float(Float::Quad), 16),
    ("bool", Class::Boolean, 1),
    ("char", BYTE, 4),
];

fn table(is_rust: bool) -> (&'static [(&'static str, Class, u64)], Language) {
    if is_rust { (&IN_RUST, Language::Rust) } else { (&IN_C, Language::Unstated) }
}

impl Type {
    fn base(name: &str, class: Class, size: u64, language: Language) -> Self {
        Self::new(Kind::Base { name: name.into(), class, size }, language)
    }

    pub(crate) fn builtin(name: &str, is_rust: bool) -> Option<Self> {
        let (table, language) = table(is_rust);
        let (_, class, size) = table.iter().find(|(each, ..)| *each == name)?;
        Some(Self::base(name, *class, *size, language))
    }

    pub(crate) fn of_shape(shape: Shape, is_rust: bool) -> Self {
        let class = match shape {
            Shape::Integer { is_signed, .. } => Class::Integer { is_signed },
            Shape::Float(format) => Class::Float(format),
        };
        let (table, language) = table(is_rust);
        let found = table.iter().find(|each| (each.1, each.2) == (class, shape.size()));
        Self::base(found.map_or("<number>", |each| each.0), class, shape.size(), language)
    }

    pub(crate) fn integer(size: u64, is_signed: bool) -> Self {
        Self::of_shape(Shape::Integer { size, is_signed }, false)
    }

    pub(crate) fn float(format: Float) -> Self {
        Self::of_shape(Shape::Float(format), false)
    }

    pub(crate) fn byte() -> Self {
        Self::integer(1, false)
    }

    pub(crate) fn character() -> Self {
        Self::base("char", CHARACTER, 1, Language::Unstated)
    }

    pub(crate) fn boolean() -> Self {
        Self::base("bool", Class::Boolean, 1, Language::Unstated)
    }

    pub(crate) fn void() -> Self {
        Self::new(Kind::Void, Language::Unstated)
    }

    pub(crate) fn unknown(name: &str) -> Self {
        Self::new(Kind::Unknown(name.into()), Language::Unstated)
    }

    /// A function that nothing is known of.
    pub(crate) fn code() -> Self {
        let kind =
            Kind::Function { returns: Self::void(), parameters: Vec::new(), is_variadic: true };
        Self::new(kind, Language::Unstated)
    }

    /// Knows the types that keywords spell, and leaves the others to `named`.
    pub(crate) fn spelled<E>(
        name: &crate::syntax::TypeName,
        named: impl FnOnce(&Base) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let builtin = match &name.base {
            Base::Builtin(words) if words == "void" => Some(Self::void()),
            Base::Builtin(words) => Self::builtin(&usual_spelling(words), false),
            _ => None,
        };
        let derive = |target: Self, derived: &Derived| match *derived {
            Derived::Pointer => target.pointer_to(),
            Derived::Array(length) => target.array_of(Some(length)),
            Derived::Qualified(word) => Self::new(Kind::Qualified { word, target }, Language::C),
            Derived::Reference => Self::new(Kind::pointer(target, "&", None), Language::Cpp),
        };
        Ok(name.derived.iter().fold(builtin.map_or_else(|| named(&name.base), Ok)?, derive))
    }
}

/// gcc's `long unsigned int` is `unsigned long`.
pub(super) fn usual_spelling(name: &str) -> String {
    let (signs, mut rest): (Vec<_>, Vec<_>) =
        name.split(' ').partition(|word| ["signed", "unsigned"].contains(word));
    if rest.len() > 1 {
        rest.retain(|word| *word != "int");
    } else if rest.is_empty() {
        rest.push("int");
    }
    let signs = signs.into_iter().filter(|sign| *sign == "unsigned" || rest == ["char"]);
    signs.chain(rest.iter().copied()).collect::<Vec<_>>().join(" ")
}

/// The other way round, among a template's arguments.
pub(crate) fn as_gcc_spells(name: &str) -> String {
    let respell = |part: &str| {
        let argument = part.trim_matches([' ', '<', '>', ',', '*']);
        let (sign, size) =
            argument.strip_prefix("unsigned ").map_or(("", argument), |size| (" unsigned", size));
        match size {
            "short" | "long" | "long long" => {
                part.replacen(argument, &format!("{size}{sign} int"), 1)
            }
            _ => part.to_owned(),
        }
    };
    name.split_inclusive(['<', '>', ',']).map(respell).collect()
}
