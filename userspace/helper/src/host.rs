//! What a helper may ask of the host process. acctrace does all ptrace work for it.

use std::{
    ops::Range,
    os::unix::net::UnixStream,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use acctrace_model::sync::lock;
use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Ask, Bytes, Outcome, Register, messages::Said, wire};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostThread {
    pub tid: u32,
    pub name: String,
    pub stopped: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostFrame {
    pub pc: u64,
    pub cfa: Option<u64>,
    /// By DWARF number, from `rax` to `rip`.
    pub registers: Vec<Option<u64>>,
    /// The path of the file that its code is in.
    pub module: Option<String>,
}

impl HostFrame {
    /// That of `module`, or an empty one.
    pub fn file_name(&self) -> &str {
        self.module.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostMapping {
    pub range: Range<u64>,
    pub offset: u64,
    pub executable: bool,
    pub path: String,
}

/// One debug register: 1, 2, 4 or 8 aligned bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostWatch {
    pub address: u64,
    pub bytes: u8,
    pub reads: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostTrap {
    pub tid: u32,
    pub pc: u64,
    pub cause: TrapCause,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TrapCause {
    Breakpoint,
    /// A step has ended, maybe at a breakpoint.
    Step,
    /// A step has led into a signal handler.
    Handler,
    /// The last instruction touched these. A step ends with that.
    Watch {
        watches: Vec<HostWatch>,
    },
    /// The thread is about to get this signal, which will kill the process.
    Signal {
        signal: String,
        address: Option<u64>,
    },
}

/// Any thread may use it, at any time.
#[derive(Clone)]
pub struct Waker(pub(crate) Arc<Mutex<UnixStream>>);

impl Waker {
    /// Has acctrace call `Control::poll` soon.
    pub fn wake(&self) {
        self.send(&Said::<()>::Wake(true));
    }

    /// A failure shows when the next message is awaited.
    pub(crate) fn send(&self, message: &impl Serialize) {
        let _ = wire::send(&lock(&self.0), message);
    }
}

/// It works only while a request is being answered. Thread ids are acctrace's own.
#[derive(Clone)]
pub struct Host {
    pub(crate) waker: Waker,
    pub(crate) lines: Receiver<Vec<u8>>,
    /// From then on acctrace counts as gone: it may be suspended, with the device stopped.
    pub(crate) deadline: Arc<Mutex<Option<Instant>>>,
}

impl Host {
    /// For fuzzing a helper in the caller's process: acctrace has gone before the first question.
    #[doc(hidden)]
    pub fn gone() -> std::io::Result<Self> {
        let waker = Waker(Arc::new(Mutex::new(UnixStream::pair()?.0)));
        Ok(Self { waker, lines: crossbeam_channel::bounded(0).1, deadline: Arc::default() })
    }

    pub(crate) fn next_line(&self) -> Option<Vec<u8>> {
        let deadline = *lock(&self.deadline);
        match deadline {
            // A late answer must not be taken for that of the next question.
            Some(deadline) if deadline <= Instant::now() => None,
            Some(deadline) => self.lines.recv_deadline(deadline).ok(),
            None => self.lines.recv().ok(),
        }
    }

    fn ask<T: DeserializeOwned>(&self, ask: Ask) -> Outcome<T> {
        self.waker.send(&Said::<()>::Ask(ask));
        let line = self.next_line().ok_or("acctrace has gone")?;
        match serde_json::from_slice(&line).map_err(|error| error.to_string())? {
            Said::Reply(value) => Ok(value),
            Said::Error(reason) => Err(reason),
            _ => Err("acctrace gave no answer".into()),
        }
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Shorter than asked where the rest is not mapped. Code may show the traps that are in it.
    pub fn read(&self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        self.ask(Ask::Read { address, length }).map(|Bytes(bytes)| bytes)
    }

    pub fn word(&self, address: u64) -> Outcome<u64> {
        let word = self.read(address, 8)?.first_chunk().copied().map(u64::from_le_bytes);
        word.ok_or_else(|| format!("nothing is mapped at {address:#x} in the process"))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.ask(Ask::Write { address, bytes: Bytes(bytes.into()) })
    }

    pub fn threads(&self) -> Outcome<Vec<HostThread>> {
        self.ask(Ask::Threads)
    }

    /// Of a thread that is stopped, or waits for `go`.
    pub fn registers(&self, tid: u32) -> Outcome<Vec<Register>> {
        self.ask(Ask::Registers { tid })
    }

    /// In XSAVE's standard layout.
    pub fn vector_registers(&self, tid: u32) -> Outcome<Vec<u8>> {
        self.ask(Ask::VectorRegisters { tid }).map(|Bytes(bytes)| bytes)
    }

    pub fn write_register(&self, tid: u32, register: &str, value: u64) -> Outcome<()> {
        self.ask(Ask::WriteRegister { tid, register: register.into(), value })
    }

    /// The innermost first, one for each call.
    pub fn frames(&self, tid: u32, limit: usize) -> Outcome<Vec<HostFrame>> {
        self.ask(Ask::Frames { tid, limit })
    }

    /// As they are now.
    pub fn mappings(&self) -> Outcome<Vec<HostMapping>> {
        self.ask(Ask::Mappings)
    }

    /// In the file that is mapped at `beside`, or else the first export of that name.
    pub fn symbol(&self, symbol: &str, beside: Option<u64>) -> Outcome<Option<u64>> {
        self.ask(Ask::Symbol { symbol: symbol.into(), beside })
    }

    /// Calls a function with up to 16 integer arguments in the thread that the stop is about. It
    /// must not wait for the device, and no pointer that it keeps may lead to a stack.
    pub fn call(&self, function: u64, arguments: &[u64]) -> Outcome<u64> {
        self.ask(Ask::Call { function, arguments: arguments.into() })
    }

    /// Lets these threads of the stopped process run, or all but the launching one, until the
    /// request is answered.
    pub fn lend(&self, tids: Option<&[u32]>) -> Outcome<()> {
        self.ask(Ask::Lend { tids: tids.map(Into::into) })
    }

    /// Lends all threads until one of them reaches the function at `address`, and then stops them
    /// again. Returns whether one did so in time.
    pub fn run_to(&self, address: u64, patience: Duration) -> Outcome<bool> {
        self.ask(Ask::RunTo { address, milliseconds: patience.as_millis() as u64 })
    }

    /// Replaces the helper's traps in the host process. Each address starts an instruction. Like
    /// `go`, it takes effect when the request is answered; the user is told of a trap that fails.
    pub fn plant(&self, addresses: &[u64], watches: &[HostWatch]) -> Outcome<()> {
        self.ask(Ask::Plant { addresses: addresses.into(), watches: watches.into() })
    }

    /// Lets a thread go on, past a trap at which it stands: freely, or for one instruction and then
    /// while it stays in `step`. In a stop it goes when the process is resumed.
    pub fn go(&self, tid: u32, step: Option<Range<u64>>) -> Outcome<()> {
        self.ask(Ask::Go { tid, step })
    }

    /// For a helper whose death would leave traps or stopped warps behind. If it dies, another is
    /// started with this as `Process::legacy`, asked to `attach`, and ended.
    pub fn bequeath(&self, legacy: Option<String>) -> Outcome<()> {
        self.ask(Ask::Bequeath { legacy })
    }
}
