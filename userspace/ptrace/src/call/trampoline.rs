//! The few instructions that a called function returns to.

use acctrace_symbols::{AddressSpace, Mapping, Process};

use super::CallError;
use crate::sys;

/// `back: mov rdi, rax; mov eax, SYS_rt_sigreturn; syscall; entry: add rsp, 80; jmp back`.
/// The addition drops the stack arguments, and the move saves the result.
const CODE: [u8; 16] = *b"\x48\x89\xc7\xb8\x0f\x00\x00\x00\x0f\x05\x48\x83\xc4\x50\xeb\xf0";
const ENTRY: u64 = 10;
const _: () = assert!(CODE[13] as usize == super::frame::STACK_ARGUMENTS * 8);

/// Puts the code in the padding behind a library's last instruction, by choice the library of
/// `function`. It stays there: nothing else uses that place, and a call may outlive acctrace.
/// Returns its entry, which is also where its system call ends.
pub(super) fn install(tid: u32, space: &AddressSpace, function: u64) -> Result<u64, CallError> {
    let address = (space.mapping_at(function).into_iter().chain(space.mappings()))
        .filter(|mapping| mapping.executable && !mapping.writable && mapping.inode != 0)
        .find_map(|mapping| padding_in(space, mapping, 0))
        .ok_or_else(|| CallError::refused("no library has room for the way back"))?;
    for (at, word) in (address..).step_by(8).zip(CODE.as_chunks().0) {
        let mut present = [0; 8];
        if !Process(tid).read_memory(at, &mut present) || present != *word {
            sys::poke(tid, at, u64::from_le_bytes(*word))?;
        }
    }
    Ok(address + ENTRY)
}

/// The start of unused room for the trampoline and, before it, for `more` bytes.
pub(crate) fn padding_in(space: &AddressSpace, mapping: &Mapping, more: u64) -> Option<u64> {
    let bytes = CODE.len() as u64 + more;
    let module = space.module_at(mapping.range.start)?;
    let page_end = mapping.range.end.wrapping_sub(module.bias);
    let start = page_end.checked_sub(bytes)?;
    let segments = module.elf().segments();
    let unused = segments.iter().all(|s| s.addresses.end <= start || s.addresses.start >= page_end);
    unused.then(|| mapping.range.end - bytes)
}
