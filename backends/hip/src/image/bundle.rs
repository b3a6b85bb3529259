//! Clang's offload bundle: a table of code objects, one for each architecture.

use std::ops::Range;

use acctrace_model::parameter::ImageError;
use acctrace_signature::image::{
    Budget, DeviceElf, Lookup, MAX_COPIES, Memory, TOO_MANY_COPIES, merge, number, part,
};

use super::code_object;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// What an entry costs to list and to open.
const ENTRY_COST: u64 = 256;
const DAMAGED: ImageError = ImageError::Damaged("offload bundle");

struct Table {
    entries: Vec<Range<u64>>,
    bundle_size: u64,
}

impl Table {
    /// After the magic comes a count. Each row has an offset, a size, and a name with its length.
    fn read(field: impl Fn(u64) -> Result<u64, ImageError>) -> Result<Self, ImageError> {
        let count = Some(field(MAGIC.len() as u64)?).filter(|count| *count <= MAX_COPIES as u64);
        let (mut entries, mut row) = (Vec::new(), MAGIC.len() as u64 + 8);
        for _ in 0..count.ok_or(TOO_MANY_COPIES)? {
            // Once a field has been read there, the row is far from overflowing.
            let (offset, size) = (field(row)?, field(row + 8)?);
            entries.push(offset..offset.checked_add(size).ok_or(DAMAGED)?);
            row = field(row + 16)?.checked_add(row + 24).ok_or(DAMAGED)?;
        }
        // The host's entry is empty, and its offset may lie past the end.
        entries.retain(|entry| !entry.is_empty());
        let bundle_size = entries.iter().map(|entry| entry.end).fold(row, u64::max);
        Ok(Self { entries, bundle_size })
    }

    fn of(bundle: &[u8], budget: &mut Budget) -> Result<Self, ImageError> {
        if !bundle.starts_with(MAGIC) {
            return Err(ImageError::Unrecognised);
        }
        let count = number(bundle, MAGIC.len(), 8).ok_or(DAMAGED)?;
        budget.spend(count.min(MAX_COPIES as u64) * ENTRY_COST)?;
        Self::read(|offset| number(bundle, offset as usize, 8).ok_or(DAMAGED))
    }
}

pub(super) fn locate(memory: Memory<'_>) -> Result<Range<u64>, ImageError> {
    if memory.bytes(0, MAGIC.len() as u64)? != MAGIC {
        return Err(ImageError::Unrecognised);
    }
    memory.extent(Table::read(|offset| memory.number(offset, 8))?.bundle_size)
}

pub(super) fn take<'a>(rest: &mut &'a [u8], budget: &mut Budget) -> Result<&'a [u8], ImageError> {
    let size = Table::of(rest, budget)?.bundle_size;
    rest.split_off(..size as usize).ok_or(DAMAGED)
}

pub(super) fn parameters(bundle: &[u8], symbol: &str, budget: &mut Budget) -> Lookup {
    let (mut found, mut has_other_code) = (None, false);
    for Range { start, end } in Table::of(bundle, budget)?.entries {
        let code = part(bundle, start, end - start).ok_or(DAMAGED)?;
        match code.starts_with(DeviceElf::MAGIC) {
            true => merge(&mut found, code_object::parameters(code, symbol, budget)?)?,
            false => has_other_code = true,
        }
    }
    if found.is_none() && has_other_code {
        return Err(ImageError::Unsupported("kind of code, such as bitcode or SPIR-V"));
    }
    Ok(found)
}
