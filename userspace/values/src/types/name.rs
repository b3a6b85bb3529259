//! What types are called.

use std::fmt;

use acctrace_model::text::Safe;

use super::{Kind, Type};
use crate::dwarf::Language;

/// Safe for a terminal.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Safe(&self.declare("", None)).fmt(f)
    }
}

/// Spells out the type that a declaration starts with.
pub(super) type Expand<'a> = Option<&'a dyn Fn(&Type) -> String>;

impl Type {
    /// A declaration of `inner`, which may be empty. With `expand`, aliases are seen through.
    pub(super) fn declare(&self, inner: &str, expand: Expand) -> String {
        let before = |name: &str| match inner {
            "" => name.to_owned(),
            _ => format!("{name} {inner}"),
        };
        let bound =
            || if inner.starts_with(['*', '&']) { format!("({inner})") } else { inner.into() };
        match self.kind() {
            Kind::Pointer { name: Some(name), .. }
                if self.is_rust() || name.contains("nullptr") =>
            {
                before(name)
            }
            Kind::Pointer { target, .. } if self.is_rust() => {
                before(&format!("*mut {}", target.declare("", None)))
            }
            Kind::Array { element, length, .. } if self.is_rust() => {
                let length = length.map(|length| format!("; {length}")).unwrap_or_default();
                before(&format!("[{}{length}]", element.declare("", None)))
            }
            Kind::Pointer { target, sigil, .. } => {
                target.declare(&format!("{sigil}{inner}"), expand)
            }
            Kind::MemberPointer { class, target } => {
                let inner = format!("{}::*{inner}", class.declare("", None));
                target.declare(
                    &if target.is_function() { format!("({inner})") } else { inner },
                    expand,
                )
            }
            Kind::Array { element, length: Some(length), is_vector: true } => {
                let attribute = format!("{inner} __attribute__ ((vector_size({length})))");
                element.declare(attribute.trim_start(), expand)
            }
            Kind::Array { element, length, .. } => {
                let length = length.map(|length| length.to_string()).unwrap_or_default();
                element.declare(&format!("{}[{length}]", bound()), expand)
            }
            Kind::Function { returns, parameters, is_variadic } => {
                let mut list: Vec<_> =
                    parameters.iter().map(|each| each.declare("", None)).collect();
                if self.is_rust() {
                    let result =
                        (!returns.is_void()).then(|| format!(" -> {}", returns.declare("", None)));
                    return before(&format!(
                        "fn({}){}",
                        list.join(", "),
                        result.unwrap_or_default()
                    ));
                }
                match (list.is_empty(), is_variadic) {
                    (true, false) => list.push("void".into()),
                    (false, true) => list.push("...".into()),
                    _ => {}
                }
                returns.declare(&format!("{}({})", bound(), list.join(", ")), expand)
            }
            Kind::Qualified { word, target } => {
                let innermost = if expand.is_some() { target.plain() } else { target };
                if matches!(innermost.kind(), Kind::Pointer { .. }) {
                    return target.declare(format!(" {word} {inner}").trim_end(), expand);
                }
                // gcc qualifies both an array and its elements.
                let declaration = target.declare(inner, expand);
                format!(
                    "{word} {}",
                    declaration.strip_prefix(&format!("{word} ")).unwrap_or(&declaration)
                )
            }
            Kind::Alias { target, .. } if expand.is_some() => target.declare(inner, expand),
            _ => before(&expand.map_or_else(|| self.own_name(), |expand| expand(self))),
        }
    }

    pub(super) fn own_name(&self) -> String {
        let tagged = |keyword: &str, name: Option<&str>| match name {
            Some(name) if self.0.1 == Language::C => format!("{keyword} {name}"),
            Some(name) => name.into(),
            None => format!("{keyword} {{...}}"),
        };
        match self.kind() {
            Kind::Base { name, .. } | Kind::Unknown(name) => name.clone(),
            Kind::Alias { die, .. } => die.qualified_name().unwrap_or_else(|| "?".into()),
            Kind::Record(record) => tagged(record.keyword, record.name()),
            Kind::Enum { die, .. } => tagged("enum", die.qualified_name().as_deref()),
            _ => "void".into(),
        }
    }
}
