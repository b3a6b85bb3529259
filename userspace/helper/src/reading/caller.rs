//! Calls a runtime in the thread whose launch is held, with memory that is borrowed from the process.

use std::{collections::HashMap, ops::Range};

use acctrace_model::api::Api;

use crate::{Host, MAX_READ_BYTES, Outcome, Process};

/// For the results of calls. What is read follows them.
const RESULT_BYTES: u64 = 4096;
const SCRATCH_BYTES: u64 = RESULT_BYTES + MAX_READ_BYTES;
const READ_AND_WRITE: u64 = 3;
/// `MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE`.
const UNBACKED: u64 = 0x4022;
/// A process that has had to keep so many mappings is not read again.
const MAX_LEFT_BEHIND: u32 = 16;

pub struct Caller {
    pub host: Host,
    api: &'static Api,
    runtime_address: u64,
    /// An address in the C library. Searching all libraries at each stop would be slow.
    libc_address: Option<u64>,
    left_behind: u32,
    stop: Borrowed,
}

/// What holds for one stop. By the next, the runtime may have been loaded elsewhere.
#[derive(Default)]
struct Borrowed {
    functions: HashMap<&'static str, u64>,
    scratch: Option<u64>,
    /// A call has crashed or is unfinished, so none may follow.
    failure: Option<String>,
}

impl Caller {
    pub fn new(host: Host, process: Option<&Process>, api: &'static Api) -> Self {
        let runtime_address = process.map_or(0, |process| process.runtime_address);
        Self {
            host,
            api,
            runtime_address,
            libc_address: None,
            left_behind: 0,
            stop: Borrowed::default(),
        }
    }

    fn call_beside(
        &mut self,
        beside: Option<u64>,
        name: &'static str,
        arguments: &[u64],
    ) -> Outcome<u64> {
        if let Some(failure) = &self.stop.failure {
            return Err(failure.clone());
        }
        let function = match self.stop.functions.get(name) {
            Some(known) => *known,
            None => (self.host.symbol(name, beside)?).ok_or_else(|| {
                format!("the process's libraries lack {name}, which a read needs")
            })?,
        };
        self.stop.functions.insert(name, function);
        let failed = |reason| self.stop.failure.insert(format!("{name} {reason}")).clone();
        self.host.call(function, arguments).map_err(failed)
    }

    pub fn call(&mut self, name: &'static str, arguments: &[u64]) -> Outcome<u64> {
        self.call_beside(Some(self.runtime_address), name, arguments)
    }

    /// For a function that returns an error code.
    pub fn code(&mut self, name: &'static str, arguments: &[u64]) -> Outcome<i32> {
        self.call(name, arguments).map(|result| result as i32)
    }

    /// For one that must return 0.
    pub fn check(&mut self, name: &'static str, arguments: &[u64]) -> Outcome<()> {
        match self.code(name, arguments)? {
            0 => Ok(()),
            code => Err(self.failure(name, code)),
        }
    }

    pub fn failure(&self, what: &str, code: i32) -> String {
        let name = self.api.error_name(code);
        format!("{what} failed with {}", name.map_or_else(|| format!("error {code}"), Into::into))
    }

    /// Not on a stack, since the runtime may write to it after the call, and after acctrace has gone.
    fn scratch(&mut self) -> Outcome<u64> {
        if let Some(scratch) = self.stop.scratch {
            return Ok(scratch);
        }
        if self.left_behind >= MAX_LEFT_BEHIND {
            return Err(format!(
                "{MAX_LEFT_BEHIND} reads have been left unfinished in this process, so no more are tried"
            ));
        }
        let arguments = [0, SCRATCH_BYTES, READ_AND_WRITE, UNBACKED, u64::MAX, 0];
        let address = self.call_beside(self.libc_address, "mmap", &arguments)?;
        self.libc_address = self.stop.functions.get("mmap").copied();
        match address {
            u64::MAX => Err("the process cannot map 16 MiB to read into; raise its limits".into()),
            address => Ok(*self.stop.scratch.insert(address)),
        }
    }

    /// The addresses of words for calls to store their results in. They are the same each time, and
    /// keep their values.
    pub fn places<const COUNT: usize>(&mut self) -> Outcome<[u64; COUNT]> {
        let scratch = self.scratch()?;
        Ok(std::array::from_fn(|index| scratch + 8 * index as u64))
    }

    /// Where this part of a buffer of so many bytes is to be copied, and its length.
    pub fn destination(&mut self, part: &Range<u64>, bytes: u64) -> Outcome<(u64, u64)> {
        if part.is_empty() || part.end > bytes || part.end - part.start > MAX_READ_BYTES {
            return Err(format!("bytes {part:?} cannot be read at once from a buffer of {bytes}"));
        }
        Ok((self.scratch()? + RESULT_BYTES, part.end - part.start))
    }

    /// Ends the stop. The memory stays if a copy or a call may yet write to it.
    pub fn release(&mut self, is_copying: bool) -> Outcome<()> {
        let result = match self.stop.scratch {
            Some(_) if is_copying || self.stop.failure.is_some() => {
                self.left_behind += 1;
                Ok(())
            }
            Some(scratch) => {
                self.call_beside(self.libc_address, "munmap", &[scratch, SCRATCH_BYTES]).map(drop)
            }
            None => Ok(()),
        };
        self.stop = Borrowed::default();
        result
    }
}
