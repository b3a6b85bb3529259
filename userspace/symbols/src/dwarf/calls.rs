//! The calls that a compiler has described. Addresses are the file's own.

use std::ops::Range;

use gimli::{UnitOffset, UnitRef};

use super::{CodeUnit, DwarfReader, outline::MAX_ATTRIBUTES};

const MAX_CALLS: usize = 4 << 20;

pub(super) struct Call {
    /// For a tail call, the address after the jump.
    returns_to: u64,
    entry: u32,
    is_tail_call: bool,
}

pub(crate) enum Callee {
    At(u64),
    Named(String),
}

/// In order of address, and as many as can be read.
pub(super) fn calls_in(unit: UnitRef<DwarfReader>) -> Vec<Call> {
    let (mut calls, mut attributes) = (Vec::new(), Vec::new());
    let mut read = || {
        let mut entries = unit.entries_raw(None).ok()?;
        while !entries.is_empty() && calls.len() < MAX_CALLS {
            let entry = entries.next_offset().0.try_into().ok()?;
            let Some(kind) = entries.read_abbreviation().ok()? else { continue };
            (kind.attributes().len() <= MAX_ATTRIBUTES).then_some(())?;
            if !matches!(kind.tag(), gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site) {
                entries.skip_attributes(kind.attributes()).ok()?;
                continue;
            }
            attributes.clear();
            entries.read_attributes(kind.attributes(), &mut attributes).ok()?;
            let either = |names: [_; 2]| attributes.iter().find(|at| names.contains(&at.name()));
            let is_tail_call =
                either([gimli::DW_AT_call_tail_call, gimli::DW_AT_GNU_tail_call]).is_some();
            if let Some(address) = either([gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc]) {
                let returns_to = unit.attr_address(address.value()).ok()??;
                calls.push(Call { returns_to, entry, is_tail_call });
            }
        }
        Some(())
    };
    read();
    calls.sort_by_key(|call| call.returns_to);
    calls
}

impl CodeUnit {
    /// The function that was called directly, to return to `address`.
    pub(crate) fn callee(&self, address: u64) -> Option<Callee> {
        let call = self.calls_in(&(address.checked_sub(1)?..address)).next()?;
        let entry = self.entries.entry(UnitOffset(call.entry as usize))?;
        let origin = (entry.attr_value(gimli::DW_AT_call_origin))
            .or_else(|| entry.attr_value(gimli::DW_AT_abstract_origin))?;
        let (unit, offset) = self.entries.resolve(origin)?;
        let outline = unit.outline();
        if let Some(code) = outline.scope(offset).and_then(|scope| outline.ranges(scope).first()) {
            return Some(Callee::At(code.start));
        }
        let naming = unit.naming(offset)?;
        Some(Callee::Named(naming.symbol.or(naming.name)?.text()))
    }

    /// The addresses after the tail calls of the function at `entry`, if all are described.
    pub(crate) fn tail_calls(&self, entry: u64) -> Option<Vec<u64>> {
        let outline = self.entries.outline();
        let function = *outline.scopes_at(entry).first()?;
        let described = self.entries.entry(function.offset())?;
        let promises = [
            gimli::DW_AT_call_all_calls,
            gimli::DW_AT_call_all_tail_calls,
            gimli::DW_AT_GNU_all_call_sites,
            gimli::DW_AT_GNU_all_tail_call_sites,
        ];
        promises.into_iter().find(|promise| described.has_attr(*promise))?;
        let calls = outline.ranges(function).iter().flat_map(|code| self.calls_in(code));
        let tail_calls = calls.take(MAX_CALLS).filter(|call| call.is_tail_call);
        Some(tail_calls.map(|call| call.returns_to).collect())
    }

    fn calls_in(&self, code: &Range<u64>) -> impl Iterator<Item = &Call> + use<'_> {
        let (calls, end) = (self.entries.calls(), code.end);
        let later = &calls[calls.partition_point(|call| call.returns_to <= code.start)..];
        later.iter().take_while(move |call| call.returns_to <= end)
    }
}
