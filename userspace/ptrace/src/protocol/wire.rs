//! The messages between the warden and its client.

use std::{ops::Range, time::Duration};

use acctrace_model::relay::TracerIoctl;
use serde::{Deserialize, Serialize};

use super::{Called, Event, Listener, Motion, Owner, PlantError, ThreadStates, Traps};
use crate::{AttachError, CallError, Registers};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// How long a thread may be held, in a stop or waiting for an answer.
    Limit(Option<Duration>),
    Hold {
        pid: u32,
        tid: u32,
        token: Option<u64>,
    },
    ReportFaults {
        pid: u32,
        code: Vec<Range<u64>>,
    },
    Release {
        tid: u32,
    },
    /// An argument that is `None` is the address of the scratch memory.
    Call {
        tid: u32,
        function: u64,
        arguments: Vec<Option<u64>>,
        scratch_bytes: u64,
    },
    Stop {
        serial: u64,
        pid: u32,
        tid: u32,
        all_threads: bool,
    },
    LimitHolds,
    LimitStop(Option<Duration>),
    /// In the thread of the stop.
    CallInStop {
        tid: u32,
        function: u64,
        arguments: Vec<u64>,
    },
    Lend(Option<Vec<u32>>),
    AimAt(u64),
    AwaitGoal(Duration),
    EndLoan,
    Park {
        tid: u32,
        is_trial: bool,
    },
    Resume,
    Plant {
        pid: u32,
        owner: Owner,
        traps: Traps,
    },
    Unfollow {
        pid: u32,
        owner: Owner,
    },
    Go {
        tid: u32,
        owner: Owner,
        motion: Motion,
    },
    Pass {
        tid: u32,
        time_ns: u64,
    },
    SetRegisters {
        tid: u32,
        registers: Box<Registers>,
    },
    Vectors {
        tid: u32,
    },
    SetVectors {
        tid: u32,
        state: Vec<u8>,
    },
    /// It comes with the socket.
    Relay {
        pid: u32,
        ioctl: TracerIoctl,
    },
    /// Like `Detach`, it is answered when the threads that were let go are gone.
    Settle,
    Detach,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done(bool),
    Held(Result<(), AttachError>),
    Planted(Result<Planted, AttachError>),
    Vectors(Option<Vec<u8>>),
    Called(Called),
    Parked(Result<Option<crate::call::Parked>, CallError>),
    Threads(ThreadStates),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Planted {
    pub(crate) failures: Vec<(u64, PlantError)>,
    /// What the client needs in order to repair the process if the warden dies.
    pub(crate) sites: Vec<(u64, crate::server::Original)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// With the number of its request.
    Reply(u64, Reply),
    Event(Listener, Event),
}
