//! An ioctl that a driver takes only from the tracer of the process that it is about.
//!
//! A helper is not that tracer, so it sends the call to the warden: one packet with the argument
//! structure and then the buffer that this points to. The answer has the result, as four bytes with
//! errors negative, and then the same two again. Where the driver is given a pipe, the answer brings
//! its reading end.

use serde::{Deserialize, Serialize};

/// It fits a socket's default buffer.
pub const MAX_PACKET_BYTES: usize = 128 << 10;

/// The warden makes only the calls that this describes. Each `_at` is an offset in the structure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TracerIoctl {
    pub device: String,
    pub request: u32,
    pub pid_at: usize,
    pub operation_at: usize,
    /// By their numbers.
    pub operations: Vec<Operation>,
    /// The operations that begin and end debugging. The second takes no arguments.
    pub beginning: u32,
    pub ending: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Operation {
    pub buffer: Option<Buffer>,
    /// Where it has the descriptor of a pipe for the driver to write to.
    pub pipe_at: Option<usize>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Buffer {
    pub pointer_at: usize,
    pub count_at: usize,
    pub element: Element,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Element {
    Bytes(u32),
    SizeAt(usize),
}

/// What a structure refers to.
#[derive(Debug, PartialEq, Eq)]
pub struct Attachments {
    pub operation: u32,
    /// Where the pointer is, unless it is null, and how many bytes the driver may touch there.
    pub buffer: Option<(usize, usize)>,
    pub pipe_at: Option<usize>,
}

pub fn field<const N: usize>(structure: &[u8], at: usize) -> Option<[u8; N]> {
    structure.get(at..)?.first_chunk().copied()
}

impl TracerIoctl {
    /// As the request's number says.
    pub fn structure_bytes(&self) -> usize {
        (self.request >> 16 & 0x3fff) as usize
    }

    /// `None` for an operation that is not known, or a buffer that is missing or that no packet holds.
    pub fn attachments(&self, structure: &[u8]) -> Option<Attachments> {
        let number = |at| field(structure, at).map(u32::from_ne_bytes);
        let operation = number(self.operation_at)?;
        let Operation { buffer, pipe_at } = *self.operations.get(operation as usize)?;
        let extent = |Buffer { pointer_at, count_at, element }| {
            let element = match element {
                Element::Bytes(bytes) => bytes,
                Element::SizeAt(at) => number(at)?,
            };
            let bytes = number(count_at)?.checked_mul(element)? as usize;
            (bytes <= MAX_PACKET_BYTES - structure.len()).then_some((pointer_at, bytes))
        };
        let buffer = match buffer {
            Some(it) if field(structure, it.pointer_at)? != [0; 8] => Some(extent(it)?),
            // The driver would write at address 0 of the warden, or count on a buffer there.
            Some(it) if number(it.count_at)? != 0 => return None,
            _ => None,
        };
        Some(Attachments { operation, buffer, pipe_at })
    }
}
