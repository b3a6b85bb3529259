//! Reads a call from a stopped thread, as the BPF programs would have copied it.

use acctrace_abi::{
    self as abi, Call, IndirectRead, READ_WORD, REGISTER_WORDS, RETURN_WORD, STACK_WORDS, Site,
};
use acctrace_ptrace::Registers;
use acctrace_symbols::Process;
use zerocopy::IntoBytes as _;

use crate::reader::Pieces;

/// Most names end well before this.
const USUAL_TEXT_BYTES: u64 = 1024;

pub(super) fn arguments(call: &mut Call, site: &Site, r: &Registers) {
    call.words[..REGISTER_WORDS].copy_from_slice(&[r.rdi, r.rsi, r.rdx, r.rcx, r.r8, r.r9]);
    let stack = &mut call.words[RETURN_WORD..][..=STACK_WORDS.min(site.stack_words.into())];
    if !Process(call.tid).read_memory(call.stack_pointer, stack.as_mut_bytes()) {
        call.flags |= abi::UNREADABLE_STACK;
    }
}

/// How many launches the call makes.
pub(super) fn listed(call: &Call, site: &Site) -> u32 {
    register_word(call, site.list_word).map_or(1, |listed| (listed as i32).max(0) as u32)
}

/// The call with what its pointers lead to, for the launch of this number.
pub(super) fn launch(mut call: Call, site: &Site, index: u32) -> Call {
    call.time_ns += u64::from(index);
    read_indirect(&mut call, 0, site.reads[0], index);
    read_indirect(&mut call, 1, site.reads[1], 0);
    call
}

fn read_indirect(call: &mut Call, slot: usize, read: IndirectRead, element: u32) {
    let size = u64::from(read.bytes);
    if size == 0 {
        return;
    }
    let pointer = register_word(call, read.pointer_word).unwrap_or(0);
    let address = pointer.wrapping_add(u64::from(element) * size);
    let count = register_word(call, read.count_word).map(|count| u64::from(count as u32));
    let room = call.words[READ_WORD[slot]..].as_mut_bytes();
    let bytes = (count.map_or(size, |count| size.min(count * 8)) as usize).min(room.len());
    if pointer == 0 || !Process(call.tid).read_memory(address, &mut room[..bytes]) {
        call.flags |= 1 << slot;
    }
}

fn register_word(call: &Call, index: u8) -> Option<u64> {
    call.words[..REGISTER_WORDS].get(usize::from(index)).copied()
}

pub(super) fn stack(tid: u32, r: &Registers) -> Pieces {
    let in_dwarf_order = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15, r.rip,
    ];
    let stack = copy(tid, r.rsp, abi::MAX_STACK_BYTES);
    Pieces(vec![(abi::REGISTERS, in_dwarf_order.as_bytes().into()), (abi::STACK, stack)])
}

pub(super) fn input(call: &Call, site: &Site) -> Pieces {
    let bytes = match (call.word(site.copy.pointer_word), site.copy.length_word) {
        (0, _) => return Pieces::default(),
        (address, _) if site.has(abi::COPIES_TEXT) => text(call.tid, address),
        (address, abi::NO_WORD) => copy(call.tid, address, site.copy.bytes.into()),
        (address, word) => copy(call.tid, address, call.word(word).min(abi::MAX_ARGUMENT_BYTES)),
    };
    Pieces(vec![(abi::INPUT, bytes)])
}

/// With its NUL; empty unless it is whole.
fn text(tid: u32, address: u64) -> Vec<u8> {
    let whole = [USUAL_TEXT_BYTES, abi::MAX_TEXT_BYTES].into_iter().find_map(|limit| {
        let mut bytes = copy(tid, address, limit);
        bytes.truncate(bytes.iter().position(|byte| *byte == 0)? + 1);
        Some(bytes)
    });
    whole.unwrap_or_default()
}

/// As much as can be read.
fn copy(tid: u32, address: u64, limit: u64) -> Vec<u8> {
    let mut bytes = vec![0; limit as usize];
    let count = Process(tid).read_some_memory(address, &mut bytes);
    bytes.truncate(count);
    bytes
}
