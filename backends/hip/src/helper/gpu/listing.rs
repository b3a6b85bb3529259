//! Instructions, as amd-dbgapi disassembles them. Their text is alike for all generations of GPU,
//! which their encoding is not.

use std::{collections::HashSet, ops::Range, rc::Rc};

use acctrace_helper::{Bytes, Instruction, Outcome};

use super::{Gpu, Wave};
use crate::helper::ffi::{Of, abi::*};

const WORD_BYTES: u64 = 4;
const MAX_FUNCTION_BYTES: u64 = 1 << 20;
const MAX_INSTRUCTIONS: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Bank {
    Scalar,
    Vector,
    Accumulator,
}

pub(crate) struct Operation {
    pub(crate) address: u64,
    bytes: Vec<u8>,
    text: String,
    pub(crate) name: String,
    /// The operands, and then the modifiers.
    words: Vec<String>,
}

/// A whole function.
pub(crate) struct Listing {
    pub(crate) operations: Vec<Rc<Operation>>,
    /// Where its branches lead.
    pub(crate) targets: HashSet<u64>,
}

fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hexadecimal = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
    hexadecimal.unwrap_or_else(|| digits.parse()).ok()?.checked_mul(sign)
}

impl Operation {
    pub(crate) fn new(address: u64, bytes: Vec<u8>, text: &str) -> Self {
        let mut words = text.split_whitespace().map(|word| word.trim_end_matches(',').to_owned());
        let name = words.next().unwrap_or_default();
        let name = name.trim_end_matches("_e32").trim_end_matches("_e64").into();
        Self { address, bytes, text: text.trim().into(), name, words: words.collect() }
    }

    pub(crate) fn end(&self) -> u64 {
        self.address.wrapping_add(self.bytes.len() as u64)
    }

    pub(crate) fn word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    pub(crate) fn constant(&self, index: usize) -> Option<i64> {
        integer(self.word(index))
    }

    pub(crate) fn offset(&self) -> i64 {
        self.words.iter().find_map(|word| integer(word.strip_prefix("offset:")?)).unwrap_or(0)
    }

    pub(crate) fn register(&self, index: usize) -> Option<(Bank, Range<u32>)> {
        let (letter, numbers) = self.word(index).split_at_checked(1)?;
        let banks = [("s", Bank::Scalar), ("v", Bank::Vector), ("a", Bank::Accumulator)];
        let numbers = numbers.trim_matches(['[', ']']).trim_end_matches(['.', 'l', 'h']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
        Some((banks.into_iter().find(|it| it.0 == letter)?.1, first.into()..u32::from(last) + 1))
    }

    /// The numbered registers that it changes.
    pub(crate) fn written(&self) -> Vec<(Bank, Range<u32>)> {
        let has = |parts: &[&str]| parts.iter().any(|part| self.name.contains(part));
        let is_return =
            |word: &String| ["glc", "sc0"].contains(&&**word) || word.contains("RETURN");
        let only_reads = has(&["_store", "s_cmp", "s_bitcmp", "s_setpc"])
            || has(&["_atomic"]) && !self.words.iter().any(is_return)
            || self.name.starts_with("ds_") && !has(&["read", "load", "rtn", "permute", "swizzle"]);
        let has_carry = has(&["_co_", "mad_u64", "mad_i64", "div_scale", "v_swap"]) && has(&["v_"]);
        let dual = self.words.iter().position(|word| word == "::").map(|at| at + 2);
        let indexes = [(!only_reads).then_some(0), has_carry.then_some(1), dual];
        indexes.into_iter().filter_map(|index| self.register(index?)).collect()
    }

    pub(crate) fn target(&self) -> Option<u64> {
        let is_branch = self.name == "s_branch" || self.name.starts_with("s_cbranch_");
        let words = i16::from_le_bytes(*self.bytes.first_chunk().filter(|_| is_branch)?);
        Some(self.end().wrapping_add_signed(i64::from(words) * WORD_BYTES as i64))
    }

    pub(crate) fn falls_through(&self) -> bool {
        !["s_branch", "s_endpgm", "s_setpc_b64"].contains(&&*self.name)
    }

    fn sets_mask(&self) -> bool {
        self.word(0).starts_with("exec")
            || self.name.contains("exec_b")
            || self.name.contains("cmpx")
    }

    /// The compiler borrows all lanes, to save or restore a register.
    pub(crate) fn enables_all_lanes(&self) -> bool {
        self.sets_mask() && self.word(1) == "-1"
    }

    /// After it, other lanes may be active, or other code may have run.
    pub(super) fn turns(&self) -> bool {
        self.sets_mask()
            || !self.falls_through()
            || ["s_swappc_b64", "s_call_b64"].contains(&&*self.name)
    }
}

impl Gpu {
    /// A word that is no instruction has the text `.long`.
    fn decode(
        &self,
        architecture: u64,
        range: Range<u64>,
        limit: usize,
    ) -> Outcome<Vec<Operation>> {
        let of = Of::Architecture(architecture);
        let largest: u64 = self.session.get(of, ARCHITECTURE_INFO_LARGEST_INSTRUCTION_SIZE)?;
        let length = range.end.saturating_sub(range.start).min(limit as u64 * largest) + largest;
        let (code, mut found) = (self.read_code(range.start, length), Vec::new());
        let (mut address, mut rest) = (range.start, &code[..]);
        while let Some(word) =
            rest.first_chunk().filter(|_| address < range.end && found.len() < limit)
        {
            let near = &rest[..rest.len().min(largest as usize)];
            let (size, text) = match self.session.disassemble(architecture, address, near) {
                Err(failure) if failure.code == STATUS_ERROR_ILLEGAL_INSTRUCTION => {
                    (WORD_BYTES, format!(".long {:#010x}", u32::from_le_bytes(*word)))
                }
                other => other?,
            };
            let (bytes, after) = rest.split_at(size.clamp(WORD_BYTES, rest.len() as u64) as usize);
            found.push(Operation::new(address, bytes.into(), &text));
            (address, rest) = (address + bytes.len() as u64, after);
        }
        Ok(found)
    }

    pub(crate) fn operation(&self, architecture: u64, address: u64) -> Option<Rc<Operation>> {
        let decode = || self.decode(architecture, address..u64::MAX, 1).ok()?.pop().map(Rc::new);
        self.decoded.borrow_mut().operations.entry(address).or_insert_with(decode).clone()
    }

    pub(crate) fn listing(&self, architecture: u64, address: u64) -> Option<Rc<Listing>> {
        let range = self.function_at(address)?.addresses;
        if let Some(listing) = self.decoded.borrow().listings.get(&range.start) {
            return Some(listing.clone());
        }
        (range.end - range.start <= MAX_FUNCTION_BYTES).then_some(())?;
        let limit = (MAX_FUNCTION_BYTES / WORD_BYTES) as usize;
        let all = self.decode(architecture, range.clone(), limit).ok()?;
        let targets = all.iter().filter_map(Operation::target).collect();
        let listing =
            Rc::new(Listing { operations: all.into_iter().map(Rc::new).collect(), targets });
        self.decoded.borrow_mut().listings.insert(range.start, listing.clone());
        Some(listing)
    }

    /// A wave that waits has its program counter at the barrier, or just past it.
    pub(crate) fn is_at_barrier(&self, wave: &Wave) -> bool {
        let near = [wave.pc, wave.pc.wrapping_sub(WORD_BYTES)].into_iter();
        let mut near = near.filter_map(|address| self.operation(wave.architecture, address));
        near.any(|operation| ["s_barrier", "s_barrier_wait"].contains(&&*operation.name))
    }

    /// With GPUs of several kinds, that of a wave which runs the same code object.
    fn architecture_at(&self, address: u64) -> u64 {
        let object = |address| self.code.at(address).map(|loaded| loaded.object.id);
        let user = self.waves.values().find(|wave| object(wave.pc) == object(address));
        let first = self.agents.first().map_or(0, |agent| agent.architecture);
        user.map_or(first, |wave| wave.architecture)
    }

    /// In a function too large to list, any aligned address may.
    pub(crate) fn begins_instruction(&self, address: u64) -> bool {
        let has_it = |all: Rc<Listing>| all.operations.iter().any(|it| it.address == address);
        address.is_multiple_of(WORD_BYTES)
            && self.listing(self.architecture_at(address), address).is_none_or(has_it)
    }

    pub(crate) fn instructions(
        &self,
        range: Range<u64>,
        limit: usize,
    ) -> Outcome<Vec<Instruction>> {
        if !range.start.is_multiple_of(WORD_BYTES) {
            return Err(format!(
                "no instruction begins at {:#x}: it is no multiple of 4",
                range.start
            ));
        }
        let architecture = self.architecture_at(range.start);
        let all = self.decode(architecture, range, limit.min(MAX_INSTRUCTIONS))?.into_iter();
        Ok(all
            .map(|it| Instruction { address: it.address, bytes: Bytes(it.bytes), text: it.text })
            .collect())
    }
}
