//! What the warden is asked for, and what it reports.

mod wire;

use std::{collections::BTreeMap, ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

pub(crate) use self::wire::{Message, Planted, Reply, Request};
use crate::{CallError, Registers};

/// How long a thread waits for the probes' owner: as long as it would in a uprobe.
pub const PROBE_PATIENCE: Duration = Duration::from_secs(5);

/// How long the client waits for a call in a stop.
pub(crate) const CALL_PATIENCE: Duration = Duration::from_secs(4);

/// Who wants a trap. A thread at one that both want waits for both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// The user's breakpoints and steps. They stay in one process, and pause while it is stopped.
    Session,
    /// What stands in for uprobes. Children inherit these traps.
    Probes,
}

impl Owner {
    pub(crate) const ALL: [Self; 2] = [Self::Session, Self::Probes];
}

/// Whom an event is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Listener {
    /// Whoever holds threads, calls in them and stops processes.
    Control,
    Traps(Owner),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traps {
    /// Each is the start of an instruction.
    pub code: Vec<u64>,
    /// Those of `code` that only tell of new libraries. A thread that is lent passes them, since
    /// the owner waits for what it does.
    pub loader: Vec<u64>,
    pub watches: Vec<Watch>,
    /// A SIGINT from the terminal is reported, and the process never gets it.
    pub ctrl_c: bool,
}

/// What one debug register watches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// A multiple of `bytes`.
    pub address: u64,
    /// 1, 2, 4 or 8.
    pub bytes: u8,
    /// Writes always count.
    pub reads: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum PlantError {
    #[error("the code there cannot be changed")]
    NotWritable,
    #[error("other code has taken its place")]
    Replaced,
    #[error(
        "the processor's four debug registers are taken; delete a watchpoint, or a breakpoint \
         that shares its instruction with a uprobe"
    )]
    NoRegister,
    #[error("this kernel or virtual machine refuses a debug register for that address")]
    Refused,
    #[error(
        "the process has made itself undumpable, so all traps are taken out; run acctrace as root"
    )]
    Sealed,
}

/// How a thread goes on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Motion {
    #[default]
    Free,
    /// One instruction, and more for as long as it stays in this range.
    Step(Range<u64>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The thread stands before the instruction that has the trap.
    Breakpoint,
    /// A step has ended, maybe at a breakpoint.
    Step,
    /// A step has led into a signal handler.
    Handler,
    /// The last instruction touched these. A step ends with that.
    Watch(Vec<Watch>),
    /// The thread is about to get this signal, which will kill the process.
    Signal {
        number: i32,
        address: Option<u64>,
    },
    CtrlC,
}

/// Why a thread of a stopped process has no registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unstopped {
    NotYet,
    InTransfer,
    Unattachable,
    NotAsked,
}

impl Unstopped {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotYet => "it has not stopped yet",
            Self::InTransfer => "a stop would cut its transfer short",
            Self::Unattachable => "acctrace cannot attach to it",
            Self::NotAsked => "--stop thread holds only one",
        }
    }
}

pub type ThreadStates = Vec<(u32, Result<Registers, Unstopped>)>;

/// How a call in a stop went.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Called {
    pub result: Result<u64, StopCallError>,
    /// It was slow, so threads were let run that nobody had lent.
    pub has_lent_more: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum StopCallError {
    #[error(transparent)]
    Failed(#[from] CallError),
    #[error(
        "has not returned after {} s. It is left to finish, since it may hold a lock; the launch \
         follows once it has",
        CALL_PATIENCE.as_secs()
    )]
    Unfinished,
}

impl Called {
    pub(crate) fn failed(error: CallError) -> Self {
        Self { result: Err(error.into()), has_lent_more: false }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    /// A thread that `catch` holds has stopped. The token is that of the latest `catch`.
    Caught {
        tid: u32,
        token: u64,
    },
    /// A thread that was held is gone.
    Slipped {
        tid: u32,
    },
    /// The result of a call, and the address of its scratch memory.
    Returned(Result<(u64, u64), CallError>),
    /// The threads of the stop with this serial number: once it is in place, and at each change.
    Threads {
        serial: u64,
        threads: ThreadStates,
    },
    /// A thread was held for longer than the limit, and the warden has let everything go.
    Expired,
    /// The thread at which the process was stopped is gone, and the stop with it.
    Vanished {
        serial: u64,
    },
    /// The thread waits for `go`.
    Trapped {
        pid: u32,
        tid: u32,
        cause: Cause,
        registers: Box<Registers>,
    },
    /// The thread stands at a trap of the probes since this time, and waits for `pass`.
    Probed {
        pid: u32,
        tid: u32,
        time_ns: u64,
        registers: Box<Registers>,
    },
    /// The process has a new program and no traps. Its one thread waits for `go`.
    Executed {
        pid: u32,
    },
    /// The child has its parent's traps. Its one thread waits for `go`.
    Forked {
        parent: u32,
        pid: u32,
    },
    /// A thread that the session has moved.
    ThreadExited {
        tid: u32,
    },
    Exited {
        pid: u32,
    },
    /// A thread that cannot be stopped has none of the debug registers yet.
    Unwatched {
        tid: u32,
    },
    /// A trap that was planted can no longer be.
    Unplanted {
        pid: u32,
        address: u64,
        error: PlantError,
    },
    /// Events went unreported, because the client had stopped answering.
    Missed {
        /// How often a trap was met at each address.
        hits: BTreeMap<u64, u64>,
    },
    /// The warden itself has died. Every listener gets this.
    Lost,
}
