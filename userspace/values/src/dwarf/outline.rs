//! What encloses what in a unit, and where its functions and names are. Entries do not lead to
//! their parents, so this takes a pass over the unit, whose result is kept.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use acctrace_model::sync::lock;
use acctrace_symbols::{DebugInfo, DwarfUnit};
use gimli::{UnitOffset, constants::*};

use super::Die;
use crate::error::Result;

const MAX_KEPT: usize = 32;
const MAX_ENTRIES: usize = 1 << 24;
const MAX_FUNCTION_RANGES: usize = 1 << 20;

type Kept = (Weak<DebugInfo>, DwarfUnit, Arc<Outline>);

/// Shared by all scopes, since a condition gets a new one each time that it is tested.
static KEPT: Mutex<VecDeque<Kept>> = Mutex::new(VecDeque::new());

#[derive(Default)]
pub(crate) struct Outline {
    /// The entries that have children, in order.
    parents: Vec<Parent>,
    functions: Vec<(Range<u64>, UnitOffset)>,
    /// Variables, functions, types and enumerators that are not inside a function.
    globals: Vec<UnitOffset>,
    names: OnceLock<HashMap<String, Vec<UnitOffset>>>,
}

struct Parent {
    span: Range<usize>,
    outer: Option<usize>,
    is_code: bool,
}

impl Outline {
    pub(crate) fn of(die: &Die) -> Arc<Self> {
        let (unit, _) = die.id();
        let kept = || lock(&KEPT);
        if let Some((.., found)) = kept().iter().find(|each| each.1 == unit) {
            return found.clone();
        }
        let mut outline = Self::default();
        // What comes before any damage is still of use.
        let _ = outline.read(die);
        let (outline, mut kept) = (Arc::new(outline), kept());
        let info = die.module.debug_info().as_ref().map_or_else(Weak::new, Arc::downgrade);
        // A unit keeps its file mapped, so it goes once its module has.
        kept.retain(|(info, ..)| info.strong_count() > 0);
        kept.truncate(MAX_KEPT - 1);
        kept.push_front((info, unit, outline.clone()));
        outline
    }

    #[expect(non_upper_case_globals)]
    fn read(&mut self, die: &Die) -> Result<()> {
        let unit = die.unit();
        let (mut entries, mut open) = (unit.entries_raw(None)?, None::<usize>);
        for _ in 0..MAX_ENTRIES {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                let Some(closed) = open.map(|index| &mut self.parents[index]) else { break };
                (closed.span.end, open) = (offset.0, closed.outer);
                continue;
            };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            entries.skip_attributes(attributes)?;
            let in_code = open.is_some_and(|index| self.parents[index].is_code);
            let has = |name| attributes.iter().any(|each| each.name() == name);
            let is_global = match tag {
                DW_TAG_subprogram if has(DW_AT_low_pc) || has(DW_AT_ranges) => {
                    let function = die.at(offset)?;
                    let ranges = function.ranges().map(|range| (range.begin..range.end, offset));
                    self.functions.extend(ranges.take(MAX_FUNCTION_RANGES - self.functions.len()));
                    true
                }
                DW_TAG_member => has(DW_AT_declaration),
                DW_TAG_variable | DW_TAG_enumerator => true,
                _ => super::names_type(tag),
            };
            if is_global && !in_code {
                self.globals.push(offset);
            }
            if abbreviation.has_children() {
                let is_code = in_code || tag == DW_TAG_subprogram;
                self.parents.push(Parent { span: offset.0..usize::MAX, outer: open, is_code });
                open = Some(self.parents.len() - 1);
            }
        }
        Ok(())
    }

    pub(super) fn parent(&self, offset: UnitOffset) -> Option<UnitOffset> {
        let last = self.parents.partition_point(|each| each.span.start < offset.0).checked_sub(1);
        std::iter::successors(last, |index| self.parents[*index].outer)
            .map(|index| &self.parents[index].span)
            .find(|span| span.contains(&offset.0))
            .map(|span| UnitOffset(span.start))
    }

    /// Several if the linker has folded equal functions into one.
    pub(crate) fn functions_at(&self, unit: &Die, address: u64) -> Vec<Die> {
        let address = address.wrapping_sub(unit.module.bias);
        let covering = self.functions.iter().filter(|(range, _)| range.contains(&address));
        covering.take(64).filter_map(|(_, offset)| unit.at(*offset).ok()).collect()
    }

    /// `name` has no qualifiers.
    pub(crate) fn named(&self, unit: &Die, name: &str) -> Vec<Die> {
        let names = self.names.get_or_init(|| {
            let mut names = HashMap::<_, Vec<_>>::new();
            for offset in &self.globals {
                if let Some(name) = unit.at(*offset).ok().and_then(|die| die.name()) {
                    names.entry(name).or_default().push(*offset);
                }
            }
            names
        });
        let offsets = names.get(name).into_iter().flatten().take(super::MAX_NAMESAKES);
        offsets.filter_map(|offset| unit.at(*offset).ok()).collect()
    }
}
