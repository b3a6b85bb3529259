//! The members or elements of a value, one level at a time.

use std::ops::Range;

use crate::{Format, Scope, Value, ValueError, library::View, types::Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parts {
    None,
    Named,
    /// So many elements.
    Indexed(u64),
}

#[non_exhaustive]
pub struct Part {
    pub name: String,
    pub value: Value,
    step: Step,
}

/// How an expression gets from the whole to the part.
enum Step {
    Member,
    Element,
    Target,
    /// A base or an anonymous member, whose members are the whole's.
    Through,
    Unknown,
}

impl Part {
    /// The expression for it, given that for the whole.
    pub fn reached_from(&self, whole: &str) -> Option<String> {
        match self.step {
            Step::Member => Some(format!("{whole}.{}", self.name)),
            Step::Element => Some(format!("{whole}{}", self.name)),
            Step::Target => Some(format!("(*{whole})")),
            Step::Through => Some(whole.into()),
            Step::Unknown => None,
        }
    }
}

impl Scope<'_> {
    /// As `show`, for a value whose type is shown beside it.
    pub fn show_part(&self, value: &Value) -> String {
        self.renew_budget();
        self.text_of(value, Format::default(), false)
    }

    /// What a pointer leads to, or else where the value is.
    pub fn address_to_view(&self, value: &Value) -> Option<u64> {
        if value.ty.pointee().is_some() { self.as_address(value).ok() } else { value.address() }
    }

    pub fn parts(&self, value: &Value) -> Parts {
        self.renew_budget();
        let is_data = |ty: &crate::Type| !ty.is_function() && !ty.is_void();
        match (self.view(value), value.ty.plain().kind()) {
            (Some(Ok(View::Sequence { items, .. })), _) => Parts::Indexed(items.length),
            (Some(Ok(View::Array(array))), _) => self.parts(&array),
            (Some(Ok(View::Entries { first, .. })), _) => Parts::Indexed(first.len() as u64),
            (Some(Ok(View::Pointer { .. } | View::Optional { contained: Some(_), .. })), _) => {
                Parts::Named
            }
            (Some(_), _) => Parts::None,
            (_, Kind::Array { length: Some(length), .. }) => Parts::Indexed(*length),
            (_, Kind::Record(_)) => Parts::Named,
            (_, Kind::Pointer { target, .. })
                if is_data(target) && self.is_true(value).unwrap_or(false) =>
            {
                Parts::Named
            }
            _ => Parts::None,
        }
    }

    /// `wanted` chooses among elements. Members come all at once.
    pub fn unfold(&self, value: &Value, wanted: Range<u64>) -> Result<Vec<Part>, ValueError> {
        self.renew_budget();
        let part = |name: &str, value, step| Part { name: name.into(), value, step };
        let element = |index, value, step| part(&format!("[{index}]"), value, step);
        let within = |length: u64| wanted.start..wanted.end.min(length);
        match self.view(value).transpose()? {
            Some(View::Sequence { items, .. }) => {
                let item = |index| Ok(element(index, self.item(&items, index)?, Step::Element));
                return within(items.length).map(item).collect();
            }
            Some(View::Array(array)) => return self.unfold(&array, wanted),
            Some(View::Entries { first, .. }) => {
                let entry = |index| element(index, first[index as usize].clone(), Step::Unknown);
                return Ok(within(first.len() as u64).map(entry).collect());
            }
            Some(View::Pointer { pointer, .. }) => {
                return Ok(vec![part("*", self.dereference(&pointer)?, Step::Unknown)]);
            }
            Some(View::Optional { contained, .. }) => {
                return Ok(Vec::from_iter(contained.map(|it| part("*", it, Step::Unknown))));
            }
            _ => {}
        }
        if let Some((ty, length)) = value.ty.elements() {
            let bits = self.size_of(ty)?.saturating_mul(8);
            let at = |index: u64| value.part(ty.clone(), index.saturating_mul(bits), None);
            let indexes = within(length.unwrap_or(0));
            return Ok(indexes.map(|index| element(index, at(index), Step::Element)).collect());
        }
        if value.ty.pointee().is_some() {
            return Ok(vec![part("*", self.dereference(value)?, Step::Target)]);
        }
        let layout = self.layout(&value.ty)?;
        if layout.has_variants {
            let (name, fields) = self.variant(value, layout)?;
            return Ok(vec![part(name, fields, Step::Through)]);
        }
        let members = layout.members.iter().map(|member| match &member.name {
            Some(name) if !member.is_base => part(name, self.member(value, member), Step::Member),
            _ => part(&format!("<{}>", member.ty), self.member(value, member), Step::Through),
        });
        Ok(members.collect())
    }
}
