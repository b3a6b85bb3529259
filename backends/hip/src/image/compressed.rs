//! The compressed form of an offload bundle.

use std::{
    io::{BufReader, Read as _},
    ops::Range,
};

use acctrace_model::parameter::ImageError;
use acctrace_signature::image::{Budget, Compression, Memory, number};

pub(super) const MAGIC: &[u8] = b"CCOB";
const DAMAGED: ImageError = ImageError::Damaged("compressed bundle");

struct Header {
    size: usize,
    compression: Compression,
    /// With the header. Version 1 lacks it, and ends where its stream does.
    total_size: Option<u64>,
    plain_size: u64,
}

impl Header {
    /// The magic, a version, a method, the sizes, and eight bytes of a hash.
    fn read(field: impl Fn(usize, usize) -> Result<u64, ImageError>) -> Result<Self, ImageError> {
        let (size, total_size, plain_size) = match field(4, 2)? {
            1 => (20, None, field(8, 4)?),
            2 => (24, Some(field(8, 4)?), field(12, 4)?),
            3 => (32, Some(field(8, 8)?), field(16, 8)?),
            _ => return Err(ImageError::Unsupported("version of compressed bundle")),
        };
        let compression = match field(6, 2)? {
            0 => Compression::Zlib,
            1 => Compression::Zstd,
            _ => return Err(ImageError::Unsupported("compression")),
        };
        let is_sound = total_size.is_none_or(|total| total >= size as u64);
        is_sound.then_some(Self { size, compression, total_size, plain_size }).ok_or(DAMAGED)
    }
}

pub(super) fn locate(memory: Memory<'_>) -> Result<Range<u64>, ImageError> {
    let header = Header::read(|offset, width| memory.number(offset as u64, width))?;
    if let Some(size) = header.total_size {
        return memory.extent(size);
    }
    let mut stream = BufReader::new(memory);
    stream.read_exact(&mut vec![0; header.size]).or(Err(DAMAGED))?;
    Budget::default().unpack(header.compression, &mut stream, header.plain_size)?;
    memory.extent(stream.get_ref().address() - stream.buffer().len() as u64 - memory.address())
}

/// Removes a compressed bundle from the front of `rest`, and unpacks it.
pub(super) fn take(rest: &mut &[u8], budget: &mut Budget) -> Result<Vec<u8>, ImageError> {
    let header = Header::read(|offset, width| number(rest, offset, width).ok_or(DAMAGED))?;
    let whole = match header.total_size {
        Some(size) => rest.split_off(..size as usize).ok_or(DAMAGED)?,
        None => rest,
    };
    let mut stream = whole.get(header.size..).ok_or(DAMAGED)?;
    let plain = budget.unpack(header.compression, &mut stream, header.plain_size)?;
    if header.total_size.is_none() {
        *rest = stream;
    }
    Ok(plain)
}
