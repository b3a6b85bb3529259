//! The arguments of one launch.

use std::fmt;

use serde::Serialize;

use crate::{parameter::Value, text::Safe};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arguments {
    pub known: Vec<Argument>,
    /// Why some or all are missing.
    pub incomplete: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Argument {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub size: Option<u32>,
    pub value: Option<Value>,
    /// It asks for `size` bytes of memory local to the block, and has no value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Allocation>,
}

/// The allocation that a pointer falls in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    pub offset: u64,
}

impl Allocation {
    pub fn new(address: u64, bytes: u64, offset: u64) -> Self {
        Self { address, bytes, offset }
    }
}

impl Arguments {
    pub fn new(known: Vec<Argument>, incomplete: Option<String>) -> Self {
        Self { known, incomplete }
    }

    /// By its own name, or as `arg0`, `arg1` and so on.
    pub fn find(&self, name: &str) -> Option<&Argument> {
        let by_number = || self.known.get(name.strip_prefix("arg")?.parse::<usize>().ok()?);
        self.known.iter().find(|each| each.name.as_deref() == Some(name)).or_else(by_number)
    }

    /// One line for each, and one for what is missing.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let line = |(index, argument): (usize, &Argument)| {
            let type_name = argument.type_name.as_ref().map(|name| format!("{} ", Safe(name)));
            let name = argument.name.clone().unwrap_or_else(|| format!("arg{index}"));
            format!("{}{} = {argument}", type_name.unwrap_or_default(), Safe(&name))
        };
        let missing = self.incomplete.iter().map(|reason| format!("({})", Safe(reason)));
        self.known.iter().enumerate().map(line).chain(missing)
    }
}

/// The value, with where it points.
impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{value}")?,
            None if self.local => write!(f, "{} bytes of local memory", self.size.unwrap_or(0))?,
            None => f.write_str("?")?,
        }
        match self.allocation {
            Some(Allocation { bytes, offset: 0, .. }) => write!(f, " ({bytes} bytes)"),
            Some(Allocation { address, bytes, offset }) => {
                write!(f, " ({offset} bytes into the {bytes} at {address:#x})")
            }
            None => Ok(()),
        }
    }
}
