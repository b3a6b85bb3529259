//! A traced thread, and its reasons to stay stopped.

use std::time::Instant;

use acctrace_symbols::AddressSpace;

use super::{DebugRegisters, detour::Detour};
use crate::{
    CallError, Motion, Owner,
    call::{Call, Kind},
    tracee::Tracee,
};

pub(super) struct Thread {
    pub(super) tracee: Tracee,
    /// The process whose memory it runs in. That is not its own for a child of `vfork`, which
    /// meets its parent's traps and passes them unreported.
    pub(super) host: u32,
    pub(super) holds: u32,
    /// The client wants to hear when it stands, under this token.
    pub(super) catch: Option<u64>,
    /// By owner: it was reported, and waits for the answer.
    pub(super) waits_for: [bool; 2],
    /// When it began to wait for the client.
    pub(super) waiting_since: Instant,
    /// The time of its latest `Event::Probed`.
    pub(super) probed_ns: u64,
    pub(super) motion: Motion,
    /// The session wants to hear of its exit.
    pub(super) is_steered: bool,
    /// It has been reported at this address, and is to pass a trap there.
    pub(super) passing: Option<u64>,
    pub(super) detour: Option<Detour>,
    pub(super) call: Option<Box<Call>>,
    pub(super) passing_before_call: Option<u64>,
    pub(super) debug: DebugRegisters,
    /// The session has been told that it lacks the debug registers.
    pub(super) is_known_unwatched: bool,
    /// What the single step in progress began with.
    pub(super) step: Option<Step>,
    /// It was resumed only to take a trap that was queued.
    pub(super) was_stepping: bool,
    /// To go back into a job-control stop that this resume ended, or to reset the kernel's stepping.
    pub(super) must_stop_anew: bool,
    /// It counts as interrupted, since a trap is about to stop it.
    pub(super) awaits_trap: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    /// The trace flag lands on the stack.
    pub(super) pushes_flags: bool,
    /// From then on, the kernel takes the trace flag for the program's own.
    pub(super) pops_flags: bool,
    pub(super) enters_kernel: bool,
    /// The kernel steps over a uprobe itself, and signals that like `kill`.
    pub(super) is_probed: bool,
}

impl Thread {
    pub(super) fn new(tracee: Tracee) -> Self {
        Self {
            host: tracee.pid,
            tracee,
            holds: 0,
            catch: None,
            waits_for: [false; 2],
            waiting_since: Instant::now(),
            probed_ns: 0,
            motion: Motion::Free,
            is_steered: false,
            passing: None,
            detour: None,
            call: None,
            passing_before_call: None,
            debug: DebugRegisters::default(),
            is_known_unwatched: false,
            step: None,
            was_stepping: false,
            must_stop_anew: false,
            awaits_trap: false,
        }
    }

    pub(super) fn begin_call(
        &mut self,
        space: &AddressSpace,
        function: u64,
        arguments: &[Option<u64>],
        kind: Kind,
    ) -> Result<(), CallError> {
        let call = Call::begin(&self.tracee, space, function, arguments, kind)?;
        (self.call, self.passing_before_call) = (Some(call.into()), self.passing.take());
        Ok(())
    }

    pub(super) fn is_guest(&self) -> bool {
        self.host != self.tracee.pid
    }

    pub(super) fn waits_for_client(&self) -> bool {
        self.holds > 0 || self.waits_for.contains(&true)
    }

    pub(super) fn dismiss(&mut self, owner: Owner) {
        self.waits_for[owner as usize] = false;
        if owner == Owner::Session {
            self.motion = Motion::Free;
        }
    }

    /// Whether something in the thread itself would raise SIGTRAP if the tracer left now.
    pub(super) fn is_armed(&self) -> bool {
        self.tracee.is_stepping
            || self.was_stepping
            || self.detour.is_some()
            || !self.debug.is_empty()
    }
}
