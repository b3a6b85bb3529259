//! Probe groups: functions that are probed, or left alone, together.

use std::str::FromStr;

use crate::text::Safe;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group {
    Names,
    Graphs,
    Memory,
    Copies,
    Syncs,
    /// Not chosen by name: it is on whenever arguments are wanted.
    Arguments,
}

impl Group {
    pub const NAMED: [(&str, Self); 5] = [
        ("names", Self::Names),
        ("graphs", Self::Graphs),
        ("memory", Self::Memory),
        ("copies", Self::Copies),
        ("syncs", Self::Syncs),
    ];
}

#[derive(Debug, thiserror::Error)]
#[error("there is no probe group '{}'; choose from names, graphs, memory, copies and syncs", Safe(.0))]
pub struct UnknownGroup(String);

impl FromStr for Group {
    type Err = UnknownGroup;

    fn from_str(text: &str) -> Result<Self, UnknownGroup> {
        let found = Self::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, group)| *group).ok_or_else(|| UnknownGroup(text.into()))
    }
}
