//! The function and the nested blocks that a frame stands in, and what they declare.

use std::collections::{HashMap, HashSet};

use gimli::{DwTag, constants::*};

use super::{Die, Outline};
use crate::error::{Result, ValueError, unavailable};

const MAX_DEPTH: usize = 1024;
const MAX_DECLARED: usize = 4096;

pub(crate) struct Blocks {
    /// The function that has the stack frame. The frame's own may be inlined into it.
    pub(crate) physical: Die,
    pub(crate) function: Die,
    /// The innermost first.
    nested: Vec<Die>,
}

impl Blocks {
    pub(crate) fn at(unit: &Die, address: u64, inline_index: usize) -> Result<Self> {
        let physical = Self::function_at(unit, address)?;
        let mut chain = vec![physical.clone()];
        while chain.len() < MAX_DEPTH
            && let Some(inner) = inner_block(&chain[chain.len() - 1], address, 0)?
        {
            chain.push(inner);
        }
        chain.reverse();
        let mut frames = chain.split_inclusive(|block| block.tag() != DW_TAG_lexical_block);
        let own = frames.nth(inline_index).and_then(<[_]>::split_last);
        let (function, nested) = own.ok_or(ValueError::NoDebugInformation)?;
        Ok(Self { physical, function: function.clone(), nested: nested.to_vec() })
    }

    pub(crate) fn function_at(unit: &Die, address: u64) -> Result<Die> {
        let mut functions = Outline::of(unit).functions_at(unit, address);
        let function = functions.pop().ok_or(ValueError::NoDebugInformation)?;
        // Assembly has an entry for each alias, but no variables to mistake.
        if functions.iter().any(|other| other.name() != function.name())
            && function.own(DW_AT_frame_base).is_some()
        {
            return Err(unavailable("the linker has folded several functions into this one"));
        }
        Ok(function)
    }

    /// What has one of `tags`, from the innermost block outwards.
    #[expect(clippy::mutable_key_type, reason = "a unit is hashed by its place")]
    pub(crate) fn declared(&self, tags: &[DwTag]) -> Result<Vec<Die>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for (depth, block) in self.nested.iter().chain([&self.function]).enumerate() {
            let own = declarations(block, true, 0)?;
            let instances: HashMap<_, _> = own.iter().map(|die| (identity(die), die)).collect();
            // An optimised copy lists only what is left of the original, and in any order.
            let original = block.own(DW_AT_abstract_origin).and_then(|_| block.origin());
            let original = original.map_or(Ok(Vec::new()), |die| declarations(&die, false, 0))?;
            let is_nested = depth < self.nested.len();
            let original =
                original.iter().filter(|die| !is_nested || die.tag() != DW_TAG_formal_parameter);
            for die in original.chain(&own).filter(|die| tags.contains(&die.tag())) {
                let identity = identity(die);
                if found.len() < MAX_DECLARED && seen.insert(identity.clone()) {
                    found.push(instances.get(&identity).copied().unwrap_or(die).clone());
                }
            }
        }
        Ok(found)
    }
}

fn identity(die: &Die) -> (acctrace_symbols::DwarfUnit, gimli::UnitOffset) {
    die.lineage().last().as_ref().unwrap_or(die).id()
}

fn has_code(block: &Die) -> bool {
    block.own(DW_AT_low_pc).or_else(|| block.own(DW_AT_ranges)).is_some()
}

fn inner_block(block: &Die, address: u64, depth: usize) -> Result<Option<Die>> {
    for child in block.children()? {
        let is_block = child.tag() == DW_TAG_lexical_block;
        if (is_block || child.tag() == DW_TAG_inlined_subroutine) && child.covers(address) {
            return Ok(Some(child));
        } else if is_block
            && !has_code(&child)
            && depth < 16
            && let Some(inner) = inner_block(&child, address, depth + 1)?
        {
            return Ok(Some(inner));
        }
    }
    Ok(None)
}

/// Those of a block that has no code of its own count as its parent's, as in gdb, but come last.
fn declarations(block: &Die, is_concrete: bool, depth: usize) -> Result<Vec<Die>> {
    let (mut own, mut adopted) = (Vec::new(), Vec::new());
    for child in block.children()? {
        let is_bare = is_concrete && child.tag() == DW_TAG_lexical_block && !has_code(&child);
        if depth < 16 && is_bare {
            adopted.extend(declarations(&child, is_concrete, depth + 1)?);
        } else if depth < 16 && child.tag() == DW_TAG_GNU_formal_parameter_pack {
            own.extend(declarations(&child, is_concrete, depth + 1)?);
        } else {
            own.push(child);
        }
    }
    own.append(&mut adopted);
    Ok(own)
}
