//! Where a call has an integer: `arg3`, `arg3:u32`, `arg0->24`.

use acctrace_abi::{REGISTER_WORDS, STACK_WORDS};

use super::node::{Node, Parsed};

/// The probes follow no pointer that is on the stack.
pub(super) const REGISTER_SLOTS: u8 = REGISTER_WORDS as u8;
pub(super) const ALL_SLOTS: u8 = (REGISTER_WORDS + STACK_WORDS) as u8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    Whole,
    Low,
    High,
    Triple,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) slot: u8,
    /// In the structure that the slot points to.
    pub(super) offset: Option<u16>,
    pub(super) width: Width,
}

impl Place {
    fn parse(text: &str) -> Option<Self> {
        let (text, width) = match text.split_once(':').map(|(text, width)| (text, width.trim())) {
            None => (text, Width::Whole),
            Some((text, "u64")) => (text, Width::Whole),
            Some((text, "u32")) => (text, Width::Low),
            Some((text, "high32")) if !text.contains("->") => (text, Width::High),
            Some((text, "dim3")) => (text, Width::Triple),
            Some(_) => return None,
        };
        let (slot, offset) = match text.split_once("->") {
            Some((slot, offset)) => (slot, Some(offset.trim().parse().ok()?)),
            None => (text, None),
        };
        Some(Self { slot: slot.trim().strip_prefix("arg")?.parse().ok()?, offset, width })
    }
}

impl Node<'_> {
    pub(super) fn place(&self) -> Parsed<Place> {
        let wrong = || self.expected(r#"a place, such as "arg3", "arg3:u32" or "arg0->24""#);
        let place = self.as_str().and_then(Place::parse).ok_or_else(wrong)?;
        self.below(place.slot, if place.offset.is_some() { REGISTER_SLOTS } else { ALL_SLOTS })?;
        Ok(place)
    }

    /// A whole argument, of the first `limit`.
    pub(super) fn slot(&self, limit: u8) -> Parsed<u8> {
        self.slot_after("", limit)
    }

    pub(super) fn register(&self) -> Parsed<u8> {
        self.slot(REGISTER_SLOTS)
    }

    /// `*argN`.
    pub(super) fn pointer(&self) -> Parsed<u8> {
        self.slot_after("*", REGISTER_SLOTS)
    }

    /// An argument of which the probes use the lower half.
    pub(super) fn count(&self) -> Parsed<u8> {
        match self.place()? {
            Place { slot, offset: None, width: Width::Low } => self.below(slot, REGISTER_SLOTS),
            _ => self.register(),
        }
    }

    fn slot_after(&self, prefix: &str, limit: u8) -> Parsed<u8> {
        match self.as_str().and_then(|text| Place::parse(text.trim().strip_prefix(prefix)?)) {
            Some(Place { slot, offset: None, width: Width::Whole }) => self.below(slot, limit),
            _ => Err(self.expected(&format!("\"{prefix}argN\""))),
        }
    }

    pub(super) fn below(&self, slot: u8, limit: u8) -> Parsed<u8> {
        if slot < limit {
            return Ok(slot);
        }
        Err(self.error(format!(
            "the probes cannot reach arg{slot} here; use arg0 to arg{}, or leave it out",
            limit - 1
        )))
    }
}
