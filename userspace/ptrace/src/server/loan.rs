//! Calls in the thread of a stop, and the other threads that run for their sake.

use std::{collections::BTreeSet, time::Duration};

use acctrace_symbols::{AddressSpace, Process};

use super::{Server, thread::Thread};
use crate::{
    BlockedCall, CallError, Called, Event, Listener, Motion, StopCallError,
    call::{Call, Kind, Outcome, STOP_IS_OVER},
    protocol::{CALL_PATIENCE, Message, Reply},
};

/// A call that is this old and waits for a lock is taken to wait for a stopped thread.
const LOCK_PATIENCE: Duration = Duration::from_millis(50);
/// So is any call that is this old: it may spin, or the kernel may not say what it does.
const BLIND_PATIENCE: Duration = Duration::from_millis(500);

/// While there is one, the stop takes in no more threads, so those that are born run.
pub(super) struct Loan {
    kept: BTreeSet<u32>,
    has_lent: bool,
}

impl Loan {
    pub(super) fn keeps(&self, tid: u32) -> bool {
        self.kept.contains(&tid)
    }

    pub(super) fn keep(&mut self, tid: u32) {
        self.kept.insert(tid);
    }

    pub(super) fn has_lent(&self) -> bool {
        self.has_lent
    }
}

pub(super) struct AwaitedCall {
    request: u64,
    tid: u32,
    has_lent_more: bool,
}

impl Server {
    /// Says whether some thread was let go.
    pub(super) fn lend(&mut self, tids: Option<&[u32]>) -> bool {
        let Some(stop) = &mut self.stop else { return false };
        let others =
            self.threads.iter().filter(|(tid, each)| stop.covers(each) && **tid != stop.tid);
        let is_lent = |(tid, thread): &(&u32, &Thread)| {
            // One that is to step does so when the process is resumed.
            tids.is_none_or(|tids| tids.contains(tid)) && thread.motion == Motion::Free
        };
        let (lent, kept): (Vec<_>, Vec<_>) = others.partition(is_lent);
        let (pid, had_lent, lends) = (stop.pid, stop.has_lent(), !lent.is_empty());
        let kept = kept.into_iter().map(|(tid, _)| *tid).collect();
        stop.loan = Some(Loan { kept, has_lent: had_lent || lends });
        if lends && !had_lent {
            self.apply_traps(pid);
        }
        lends
    }

    pub(super) fn begin_call_in_stop(
        &mut self,
        request: u64,
        tid: u32,
        function: u64,
        arguments: &[u64],
    ) -> Result<(), CallError> {
        let stop = self.stop.as_mut().filter(|stop| stop.tid == tid && stop.is_in_place());
        let stop = stop.ok_or_else(|| CallError::refused(STOP_IS_OVER))?;
        let thread = self.threads.get_mut(&tid).ok_or(CallError::Lost)?;
        if thread.call.is_some() || self.awaited_call.is_some() {
            return Err(CallError::refused("an earlier call has yet to return"));
        }
        let known = stop.space.take().filter(|space| space.mapping_at(function).is_some());
        let read = || AddressSpace::read(Process(tid), &self.modules).ok();
        let space = stop.space.insert(known.or_else(read).ok_or(CallError::Lost)?);
        if !space.mapping_at(function).is_some_and(|mapping| mapping.executable) {
            return Err(CallError::refused("there is no code at that address"));
        }
        let arguments: Vec<_> = arguments.iter().copied().map(Some).collect();
        thread.begin_call(space, function, &arguments, Kind::InStop)?;
        self.awaited_call = Some(AwaitedCall { request, tid, has_lent_more: false });
        self.lend(Some(&[]));
        Ok(())
    }

    pub(super) fn on_return(&mut self, tid: u32, kind: Kind, outcome: Outcome) {
        match kind {
            Kind::Query { .. } => self.tell(Listener::Control, Event::Returned(outcome)),
            Kind::InStop => self.answer(tid, outcome.map(|(value, _)| value).map_err(Into::into)),
        }
    }

    fn answer(&mut self, tid: u32, result: Result<u64, StopCallError>) {
        if let Some(AwaitedCall { request, has_lent_more, .. }) =
            self.awaited_call.take_if(|awaited| awaited.tid == tid)
        {
            self.send(Message::Reply(request, Reply::Called(Called { result, has_lent_more })));
        }
    }

    pub(super) fn tend_calls_in_stops(&mut self) {
        // Its frame takes the thread back without us, and another debugger may want to see why not.
        if self.is_leaving {
            let is_stuck =
                |call: &Call| call.kind == Kind::InStop && call.started.elapsed() >= CALL_PATIENCE;
            for thread in self.threads.values_mut() {
                thread.call.take_if(|call| is_stuck(call));
            }
        }
        // This comes second: once the last thread is let go, there may be no next turn.
        if let Some(tid) = self.awaited_call.as_ref().map(|awaited| awaited.tid) {
            let call = self.threads.get(&tid).and_then(|thread| thread.call.as_ref());
            let age = call.map_or(Duration::MAX, |call| call.started.elapsed());
            let waits_for_lock = || BlockedCall::of(tid).is_some_and(|call| call.is_futex());
            if age >= CALL_PATIENCE {
                self.answer(tid, Err(StopCallError::Unfinished));
            } else if (age >= BLIND_PATIENCE || (age >= LOCK_PATIENCE && waits_for_lock()))
                && self.lend(None)
            {
                self.awaited_call.iter_mut().for_each(|awaited| awaited.has_lent_more = true);
            }
        }
    }
}
