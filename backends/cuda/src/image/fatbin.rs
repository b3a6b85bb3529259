//! The container that holds one source file's code for several architectures.

use std::{borrow::Cow, ops::Range};

use acctrace_model::parameter::ImageError;
use acctrace_signature::image::{
    Budget, Compression, Lookup, MAX_COPIES, Memory, TOO_MANY_COPIES, number, part,
};

use super::{cubin, ptx};

pub(super) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();
const HEADER_SIZE: u64 = 16;
const MIN_ENTRY_HEADER_SIZE: u64 = 48;
const DAMAGED: ImageError = ImageError::Damaged("fat binary");

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;

pub(super) struct Entry<'a> {
    kind: u64,
    header: &'a [u8],
    /// With its padding.
    payload: &'a [u8],
}

pub(super) fn locate(memory: Memory<'_>) -> Result<Range<u64>, ImageError> {
    memory.extent(body(&memory.bytes(0, HEADER_SIZE)?).ok_or(DAMAGED)?.end)
}

fn body(container: &[u8]) -> Option<Range<u64>> {
    let start = number(container, 6, 2).filter(|size| *size >= HEADER_SIZE)?;
    Some(start..start.checked_add(number(container, 8, 8)?)?)
}

/// Lists the entries that hold code, the cheapest to search first.
pub(super) fn take_container<'a>(
    rest: &mut &'a [u8],
    budget: &mut Budget,
) -> Result<Vec<Entry<'a>>, ImageError> {
    if !rest.starts_with(MAGIC) {
        return Err(ImageError::Unrecognised);
    }
    let Range { start, end } = body(rest).ok_or(DAMAGED)?;
    let mut body = &rest.split_off(..end as usize).ok_or(DAMAGED)?[start as usize..];
    let mut entries = Vec::new();
    while !body.is_empty() {
        budget.spend(MIN_ENTRY_HEADER_SIZE)?;
        if entries.len() == MAX_COPIES {
            return Err(TOO_MANY_COPIES);
        }
        entries.push(take_entry(&mut body).ok_or(DAMAGED)?);
    }
    entries.retain(|entry| matches!(entry.kind, KIND_PTX | KIND_CUBIN));
    entries.sort_by_key(|entry| entry.compression().map(|(_, size)| size));
    Ok(entries)
}

fn take_entry<'a>(body: &mut &'a [u8]) -> Option<Entry<'a>> {
    let header_size = number(body, 4, 4).filter(|size| *size >= MIN_ENTRY_HEADER_SIZE)?;
    let header = body.split_off(..header_size as usize)?;
    let payload = body.split_off(..number(header, 8, 8)? as usize)?;
    Some(Entry { kind: number(header, 0, 2)?, header, payload })
}

impl Entry<'_> {
    pub(super) fn parameters(&self, symbol: &str, budget: &mut Budget) -> Lookup {
        let code = match self.compression() {
            None => Cow::Borrowed(self.payload),
            Some((compression, size)) => {
                let packed =
                    number(self.header, 16, 4).and_then(|size| part(self.payload, 0, size));
                budget.unpack(compression, &mut packed.ok_or(DAMAGED)?, size)?.into()
            }
        };
        match self.kind {
            KIND_CUBIN => cubin::parameters(&code, symbol, budget),
            _ if ptx::is_ptx(&code) => ptx::parameters(&code, symbol, budget),
            _ => Err(ImageError::Unsupported("encoding of PTX")),
        }
    }

    /// The method and the unpacked size.
    fn compression(&self) -> Option<(Compression, u64)> {
        let compression = match number(self.header, 40, 8)? & (FLAG_LZ4 | FLAG_ZSTD) {
            FLAG_LZ4 => Compression::Lz4,
            FLAG_ZSTD => Compression::Zstd,
            _ => return None,
        };
        Some((compression, number(self.header, 56, 8)?))
    }
}
