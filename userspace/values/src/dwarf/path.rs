//! Names with their namespaces and classes.

use std::iter;

use gimli::constants::*;

use super::{Die, Language, Outline};

const MAX_QUALIFIERS: usize = 32;

/// A qualifier, and whether a name is found without it.
pub(crate) struct Qualifier {
    pub(crate) name: String,
    is_optional: bool,
}

impl Die {
    pub(crate) fn parent(&self) -> Option<Self> {
        let declaration = self.lineage().last()?;
        declaration.at(Outline::of(&declaration).parent(declaration.offset())?).ok()
    }

    /// The innermost first.
    pub(crate) fn qualifiers(&self) -> Vec<Qualifier> {
        if self.language() == Language::C {
            return Vec::new();
        }
        let qualifier = |die: Self| {
            let (tag, name) = (die.tag(), die.name());
            let is_optional = match name.as_deref() {
                _ if tag == DW_TAG_enumeration_type => !die.has(DW_AT_enum_class),
                _ if tag != DW_TAG_namespace && !super::is_record(tag) => return None,
                // DWARF 4 does not mark the standard libraries' inline namespaces.
                None | Some("__cxx11" | "__1") => true,
                Some(_) => die.has(DW_AT_export_symbols),
            };
            let anonymous = if tag == DW_TAG_namespace { "(anonymous namespace)" } else { "" };
            Some(Qualifier { name: name.unwrap_or_else(|| anonymous.into()), is_optional })
        };
        let parents = iter::successors(self.parent(), Self::parent).take(MAX_QUALIFIERS);
        parents.map_while(qualifier).filter(|each| !each.name.is_empty()).collect()
    }

    /// Whether its unit was compiled from a path that ends in `file`.
    pub(crate) fn is_in_file(&self, file: &str) -> bool {
        let path = self.unit().name.clone().unwrap_or_default();
        std::path::Path::new(&*String::from_utf8_lossy(path.bytes())).ends_with(file)
    }

    pub(crate) fn qualified_name(&self) -> Option<String> {
        let prefix = |name, qualifier: &Qualifier| format!("{}::{name}", qualifier.name);
        Some(self.qualifiers().iter().fold(self.name()?, prefix))
    }

    /// If `typed` are this entry's innermost qualifiers, the others that are needed to reach it.
    /// All are outermost first.
    pub(crate) fn qualifiers_before(&self, typed: &[&str]) -> Option<Vec<String>> {
        let (mut typed, mut before) = (typed.iter().rev().peekable(), Vec::new());
        for qualifier in self.qualifiers() {
            if typed.next_if(|name| ***name == qualifier.name).is_none() && !qualifier.is_optional {
                if typed.peek().is_some() {
                    return None;
                }
                before.insert(0, qualifier.name);
            }
        }
        typed.peek().is_none().then_some(before)
    }
}

/// Splits at each `::` that is not among template arguments.
pub(crate) fn split_path(path: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_i32);
    for (at, character) in path.char_indices() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            ':' if depth == 0 && at >= start && path[at..].starts_with("::") => {
                parts.push(&path[start..at]);
                start = at + 2;
            }
            _ => {}
        }
    }
    parts.push(&path[start..]);
    parts
}
