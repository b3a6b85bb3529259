//! A machine's instructions, as the program has them without any debugger's traps.

use std::ops::Range;

use acctrace_model::target::TargetError;
use acctrace_symbols::{LONGEST_INSTRUCTION, Machine, PAGE, TRAPS};
use iced_x86::{Decoder, DecoderError, DecoderOptions, OpKind, Register};

use crate::{Syntax, names::Names};

const MAX_BYTES: u64 = 256 << 10;
const MAX_COUNT: usize = 65536;
const MAX_NAME_CHARACTERS: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// The instructions that begin within it.
    Range(Range<u64>),
    Count {
        start: u64,
        count: usize,
    },
}

impl From<Range<u64>> for Extent {
    fn from(addresses: Range<u64>) -> Self {
        Self::Range(addresses)
    }
}

/// `symbol` and `text` hold names from the target, and are not escaped.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    pub address: u64,
    /// The function that it is in, and the offset in that.
    pub symbol: Option<(String, u64)>,
    pub bytes: Vec<u8>,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DisassemblyError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(
        "that is too much to disassemble; ask for at most {MAX_BYTES} bytes or {MAX_COUNT} instructions"
    )]
    TooLong,
}

/// The list ends early where memory does. It is an error if not even one instruction can be read.
pub fn disassemble(
    machine: &dyn Machine,
    extent: impl Into<Extent>,
    syntax: Syntax,
) -> Result<Vec<Instruction>, DisassemblyError> {
    let (mut address, end, count) = match extent.into() {
        Extent::Range(Range { start, end }) if end.saturating_sub(start) <= MAX_BYTES => {
            (start, end, usize::MAX)
        }
        Extent::Count { start, count: count @ ..=MAX_COUNT } => (start, u64::MAX, count),
        _ => return Err(DisassemblyError::TooLong),
    };
    let (mut formatter, mut names) = (syntax.formatter(), Names::new(machine.space()));
    let mut name = |address| {
        let (name, offset) = names.at(address)?;
        Some((crate::source::shortened(&name, MAX_NAME_CHARACTERS), offset))
    };
    let mut listed = Vec::new();
    while address < end && listed.len() < count {
        let (decoded, bytes) = match decode(machine, address) {
            Ok(found) => found,
            Err(error) if listed.is_empty() => return Err(error.into()),
            Err(_) => break,
        };
        let mut text = String::new();
        formatter.options_mut().set_always_show_scale(decoded.memory_index() != Register::None);
        formatter.format(&decoded, &mut text);
        let mut referent = None;
        if decoded.op0_kind() == OpKind::NearBranch64 {
            referent = name(decoded.near_branch_target());
        } else if decoded.is_ip_rel_memory_operand() {
            text += &format!("        # {:#x}", decoded.ip_rel_memory_address());
            referent = name(decoded.ip_rel_memory_address());
        }
        match referent {
            Some((name, 0)) => text += &format!(" <{name}>"),
            Some((name, offset)) => text += &format!(" <{name}+{offset}>"),
            None => {}
        }
        let next = address.saturating_add(bytes.len() as u64);
        listed.push(Instruction { address, symbol: name(address), bytes, text });
        address = next;
    }
    Ok(listed)
}

/// What is no instruction takes one byte.
fn decode(
    machine: &dyn Machine,
    address: u64,
) -> Result<(iced_x86::Instruction, Vec<u8>), TargetError> {
    let mut bytes = vec![0; LONGEST_INSTRUCTION as usize];
    let in_page = LONGEST_INSTRUCTION.min(PAGE - address % PAGE) as usize;
    machine.read_memory(address, &mut bytes[..in_page])?;
    let beyond = match address.checked_add(in_page as u64) {
        _ if in_page == bytes.len() => Ok(()),
        Some(next_page) => machine.read_memory(next_page, &mut bytes[in_page..]),
        None => Err(TargetError::Memory(address)),
    };
    if beyond.is_err() {
        bytes.truncate(in_page);
    }
    if TRAPS.contains(&bytes[0]) {
        bytes[0] = byte_in_file(machine, address).unwrap_or(bytes[0]);
    }
    let mut decoder = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE);
    let decoded = decoder.decode();
    if decoder.last_error() == DecoderError::NoMoreBytes {
        beyond?;
    }
    bytes.truncate(if decoded.is_invalid() { 1 } else { decoded.len() });
    Ok((decoded, bytes))
}

fn byte_in_file(machine: &dyn Machine, address: u64) -> Option<u8> {
    let module = machine.space().module_at(address)?;
    let linked = address.wrapping_sub(module.bias);
    module.elf().code(&(linked..linked.checked_add(1)?))?.first().copied()
}
