//! Works out what a function of another process would return, without stopping or changing that
//! process. The function's own instructions are interpreted here: they read the process's memory,
//! and what they write stays in a private copy.

mod code;
mod cpu;
mod error;
mod library;
mod linking;
mod memory;
mod sys;
mod thread;
mod value;

use acctrace_symbols::{AddressSpace, Process};

pub use error::DryRunError;

use crate::{cpu::Machine, value::Value};

type Result<T, E = DryRunError> = std::result::Result<T, E>;

/// A series of calls on behalf of one thread. Each sees what the earlier ones wrote, even those
/// that failed. Memory is remembered once read, so a later look at the process needs a new one.
pub struct DryRun<'a>(Machine<'a>);

impl<'a> DryRun<'a> {
    pub fn new(thread: Process, space: &'a AddressSpace) -> Self {
        Self(Machine::new(thread, space))
    }

    /// The address of zeroed memory that only this dry run has.
    pub fn scratch(&mut self, bytes: u64) -> u64 {
        self.0.memory.private.scratch(bytes)
    }

    /// Calls a function with integer or pointer arguments. Of the result, only as many bits as its
    /// type has mean anything.
    pub fn call(&mut self, function: u64, arguments: &[u64]) -> Result<u64> {
        self.0.memory.begin_call();
        let result = self.0.call(function, arguments);
        // A fault too may come of reading what another thread was changing.
        if result.as_ref().err().is_none_or(DryRunError::is_fault) {
            self.0.memory.confirm_reads()?;
        }
        result
    }

    /// Bytes that a call left undefined, such as the padding of a structure, read as zero.
    pub fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<()> {
        for (offset, byte) in (0..).zip(buffer) {
            *byte = self.0.memory.load(address.wrapping_add(offset), 1)?.bits() as u8;
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        (0..).zip(bytes).try_for_each(|(offset, byte)| {
            self.0.memory.store(address.wrapping_add(offset), 1, Value::from(u64::from(*byte)))
        })
    }

    pub fn word(&mut self, address: u64) -> Result<u64> {
        self.0.memory.number(address, 8)
    }

    /// The bytes before the first NUL, or `limit` of them.
    pub fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            match self.0.memory.number(address.wrapping_add(text.len() as u64), 1)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(text)
    }
}
