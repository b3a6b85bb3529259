//! What saved processes of every kind do alike.

use std::{
    io::{BufRead as _, BufReader, Read as _},
    path::Path,
};

use acctrace_model::target::{Frame, Register, TargetError};
use acctrace_symbols::AddressSpace;

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 400;

const REGISTERS: [&str; 26] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15", "rip", "eflags", "cs", "ss", "ds", "es", "fs", "gs", "fs_base", "gs_base",
];

/// Those that `value` knows, in the order that a live process gives.
pub(crate) fn registers(value: impl Fn(&str) -> Option<u64>) -> Vec<Register> {
    REGISTERS.into_iter().filter_map(|name| Some(Register { name, value: value(name)? })).collect()
}

/// Fills `buffer` in pieces. `some` fills the start of what it is given, and says how much.
pub(crate) fn read_in_pieces(
    space: &AddressSpace,
    mut address: u64,
    mut buffer: &mut [u8],
    some: impl Fn(u64, &mut [u8]) -> Option<usize>,
) -> Result<(), TargetError> {
    while !buffer.is_empty() {
        let Some(length @ 1..) = some(address, buffer) else {
            return Err(match space.mapping_at(address) {
                Some(_) => TargetError::NotSaved(address),
                None => TargetError::Memory(address),
            });
        };
        address = address.checked_add(length as u64).ok_or(TargetError::Memory(address))?;
        buffer = &mut buffer[length..];
    }
    Ok(())
}

pub(crate) fn source_line(space: &AddressSpace, frame: &Frame) -> Option<String> {
    let file = space.files().open_path(Path::new(frame.file.as_ref()?)).ok()?;
    let mut lines = BufReader::new(file.take(MAX_SOURCE_BYTES)).split(b'\n');
    let line = lines.nth(frame.line?.checked_sub(1)? as usize)?.ok()?;
    let line = String::from_utf8_lossy(line.trim_ascii()).replace('\t', " ");
    Some(line.chars().take(MAX_LINE_CHARACTERS).collect())
}
