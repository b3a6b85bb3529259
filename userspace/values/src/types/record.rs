//! Structs, classes, unions, and Rust's enums with data.

use std::sync::OnceLock;

use gimli::{Reader as _, constants::*};

use super::{Kind, Type};
use crate::{
    dwarf::{Attribute, Constant as _, Die, Language},
    error::{Result, damaged},
};

pub(crate) struct Record {
    pub(crate) keyword: &'static str,
    pub(crate) die: Option<Die>,
    name: OnceLock<Option<String>>,
    size: Option<u64>,
    layout: OnceLock<Result<Layout>>,
    /// Of one that is only declared, once that has been looked for.
    pub(crate) definition: OnceLock<Option<Type>>,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) members: Vec<Member>,
    pub(crate) has_variants: bool,
    pub(crate) discriminant: Option<Member>,
    /// The one without a value stands for all other values.
    pub(crate) variants: Vec<(Option<u128>, Member)>,
}

pub(crate) struct Member {
    pub(crate) name: Option<String>,
    pub(crate) ty: Type,
    pub(crate) position: Position,
    pub(crate) is_base: bool,
    pub(crate) access: Option<gimli::DwAccess>,
}

pub(crate) enum Position {
    /// `width` is that of a bit field.
    At {
        bit: u64,
        width: Option<u64>,
    },
    VirtualBase(Die),
    Static(Die),
}

impl From<Record> for Type {
    fn from(record: Record) -> Self {
        Self::new(Kind::Record(record.into()), Language::Unstated)
    }
}

impl Record {
    pub(super) fn of(die: &Die) -> Self {
        let keywords = [(DW_TAG_class_type, "class"), (DW_TAG_union_type, "union")];
        let keyword =
            keywords.iter().find(|(tag, _)| *tag == die.tag()).map_or("struct", |each| each.1);
        Self {
            keyword,
            die: Some(die.clone()),
            name: OnceLock::new(),
            size: die.number(DW_AT_byte_size).filter(|_| !die.is_declaration()),
            layout: OnceLock::new(),
            definition: OnceLock::new(),
        }
    }

    /// A union of `members`. Without a size it is only a name, which a definition may be found for.
    pub(crate) fn made_up(name: &str, size: Option<u64>, members: Vec<(String, Type)>) -> Type {
        let members = members.into_iter().map(|(name, ty)| (name, ty, 0)).collect();
        Self::laid_out(if size.is_some() { "union" } else { "struct" }, name, size, members).into()
    }

    /// A struct of `x`, `y` and `z`.
    pub(crate) fn triple(name: &str, each: &Type) -> Type {
        let size = each.size().unwrap_or(0);
        let members = ["x", "y", "z"].into_iter().zip(0..);
        let members = members.map(|(name, index)| (name.into(), each.clone(), index * size * 8));
        Self::laid_out("struct", name, Some(3 * size), members.collect()).into()
    }

    /// Another name for `target`.
    pub(crate) fn standing_for(name: &str, target: Type) -> Type {
        let definition = Some(target).into();
        Self { definition, ..Self::laid_out("struct", name, None, Vec::new()) }.into()
    }

    /// Each member has its first bit.
    fn laid_out(
        keyword: &'static str,
        name: &str,
        size: Option<u64>,
        members: Vec<(String, Type, u64)>,
    ) -> Self {
        let member = |(name, ty, bit)| Member {
            name: Some(name),
            ty,
            position: Position::At { bit, width: None },
            is_base: false,
            access: None,
        };
        let layout =
            Layout { members: members.into_iter().map(member).collect(), ..Layout::default() };
        Self {
            keyword,
            die: None,
            name: Some(name.to_owned()).into(),
            size,
            layout: Ok(layout).into(),
            definition: OnceLock::new(),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.get_or_init(|| self.die.as_ref()?.qualified_name()).as_deref()
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.size.is_some()
    }

    pub(super) fn definition(&self) -> Option<&Type> {
        self.definition.get()?.as_ref()
    }

    pub(super) fn size(&self) -> Option<u64> {
        self.size.or_else(|| crate::library::size_by_name(self.name()?))
    }

    pub(crate) fn layout(&self) -> Result<&Layout> {
        let read = || self.die.as_ref().map_or(Ok(Layout::default()), Layout::read);
        self.layout.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Those of a template's arguments that are types.
    pub(crate) fn arguments(&self) -> Vec<Type> {
        let children = self.die.iter().flat_map(Die::children).flatten();
        let arguments = children.filter(|die| die.tag() == DW_TAG_template_type_parameter).take(16);
        arguments.map_while(|die| Type::of_entry(&die, &|_, _| None).ok()).collect()
    }

    pub(crate) fn first_argument(&self) -> Option<Type> {
        self.arguments().into_iter().next()
    }
}

impl Layout {
    fn read(die: &Die) -> Result<Self> {
        let mut layout = Self::default();
        for child in die.children()? {
            // clang lists a class's vtable among its statics.
            if child.is_declaration() && child.has(DW_AT_artificial) {
                continue;
            }
            if [DW_TAG_member, DW_TAG_inheritance, DW_TAG_variable].contains(&child.tag()) {
                layout.members.push(Member::read(&child)?);
            } else if child.tag() == DW_TAG_variant_part {
                layout.read_variants(&child)?;
            }
        }
        Ok(layout)
    }

    fn read_variants(&mut self, part: &Die) -> Result<()> {
        self.has_variants = true;
        self.discriminant = part.follow(DW_AT_discr).map(|die| Member::read(&die?)).transpose()?;
        for variant in part.children()?.iter().filter(|die| die.tag() == DW_TAG_variant) {
            let unreadable = || damaged("a variant has no member, or a value of an unknown form");
            let value =
                variant.own(DW_AT_discr_value).map(|value| value.bits().ok_or_else(unreadable));
            let member = variant.children()?.into_iter().next().ok_or_else(unreadable)?;
            self.variants.push((value.transpose()?, Member::read(&member)?));
        }
        Ok(())
    }
}

impl Member {
    fn read(die: &Die) -> Result<Self> {
        // One damaged member leaves the others readable.
        let ty =
            Type::of_entry(die, &|_, _| None).unwrap_or_else(|_| Type::unknown("<damaged type>"));
        let access = match die.own(DW_AT_accessibility) {
            Some(Attribute::Accessibility(access)) => Some(access),
            _ => None,
        };
        let position = Position::read(die, &ty).ok_or_else(|| damaged("a member has no place"))?;
        Ok(Self {
            name: die.name(),
            ty,
            position,
            is_base: die.tag() == DW_TAG_inheritance,
            access,
        })
    }
}

impl Position {
    fn read(die: &Die, ty: &Type) -> Option<Self> {
        if die.tag() == DW_TAG_variable || die.is_declaration() {
            return Some(Self::Static(die.clone()));
        }
        let offset = match die.own(DW_AT_data_member_location) {
            None => 0,
            Some(location) => match location.exprloc_value() {
                None => location.udata_value()?,
                Some(mut code) => match code.0.read_u8().map(gimli::DwOp) {
                    Ok(op) if op == DW_OP_plus_uconst => code.0.read_uleb128().ok()?,
                    _ => return Some(Self::VirtualBase(die.clone())),
                },
            },
        };
        let width = die.number(DW_AT_bit_size);
        let within = match die.own(DW_AT_bit_offset) {
            // Before DWARF 4 it is counted from the top of the storage unit, and may be negative.
            Some(from_top) => (die.number(DW_AT_byte_size).or(ty.size())?.checked_mul(8)?)
                .wrapping_sub(from_top.bits()? as u64)
                .wrapping_sub(width?),
            None => die.number(DW_AT_data_bit_offset).unwrap_or(0),
        };
        Some(Self::At { bit: offset.checked_mul(8)?.checked_add_signed(within as i64)?, width })
    }
}
