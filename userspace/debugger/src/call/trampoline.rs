//! The few instructions that a called function returns to.

use acctrace_symbols::{AddressSpace, Mapping};

use super::CallError;
use crate::{memory::Memory, sys};

/// `mov rdi, rax; mov eax, SYS_rt_sigreturn; syscall`, then traps. The move saves the result.
const CODE: [u8; 16] = *b"\x48\x89\xc7\xb8\x0f\x00\x00\x00\x0f\x05\xcc\xcc\xcc\xcc\xcc\xcc";
const SYSTEM_CALL_ENDS_AT: u64 = 10;

pub(super) fn after_system_call(trampoline: u64) -> u64 {
    trampoline + SYSTEM_CALL_ENDS_AT
}

/// Puts the code in the padding behind a library's last instruction, by choice the library of
/// `function`. It stays there: nothing else uses that place, and a call may outlive acctrace.
pub(super) fn install(tid: u32, space: &AddressSpace, function: u64) -> Result<u64, CallError> {
    let address = (space.mapping_at(function).into_iter().chain(space.mappings()))
        .filter(|mapping| mapping.executable && !mapping.writable && mapping.inode != 0)
        .find_map(|mapping| padding_in(space, mapping))
        .ok_or(CallError::Refused("no library has room for the way back"))?;
    for (at, word) in (address..).step_by(8).zip(CODE.as_chunks().0) {
        let word = u64::from_le_bytes(*word);
        if Memory(tid).word(at).ok() != Some(word) {
            sys::poke(tid, at, word)?;
        }
    }
    Ok(address)
}

fn padding_in(space: &AddressSpace, mapping: &Mapping) -> Option<u64> {
    let module = space.module_at(mapping.range.start)?;
    let page_end = mapping.range.end.wrapping_sub(module.bias);
    let start = page_end.checked_sub(CODE.len() as u64)?;
    let segments = module.elf().segments();
    let unused = segments.iter().all(|s| s.addresses.end <= start || s.addresses.start >= page_end);
    unused.then(|| mapping.range.end - CODE.len() as u64)
}
