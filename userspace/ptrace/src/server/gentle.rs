//! Chooses the moment at which to stop a thread that is busy with something else.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::BlockedCall;

/// A running thread may be in the middle of a transfer, which only shows when it next sleeps.
const OBSERVATION: Duration = Duration::from_millis(5);
const TRANSFER_CHECK_PERIOD: Duration = Duration::from_millis(10);
/// One that is seen running so often in a row has left its transfer.
const RUNNING_LOOKS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Now,
    Soon,
    /// It was seen in a transfer, and is spared until it is seen to have left that.
    InTransfer,
}

/// The threads that are being watched, each since when or since which look, and with how often
/// it has been seen running since its transfer.
#[derive(Default)]
pub(super) struct Gentle(BTreeMap<u32, (Instant, Moment, u32)>);

impl Gentle {
    pub(super) fn moment(&mut self, tid: u32) -> Moment {
        let (since, moment, looks) =
            self.0.entry(tid).or_insert_with(|| (Instant::now(), Moment::Soon, 0));
        let was_in_transfer = *moment == Moment::InTransfer;
        if was_in_transfer && since.elapsed() < TRANSFER_CHECK_PERIOD {
            return Moment::InTransfer;
        }
        let call = BlockedCall::of(tid);
        *looks = if call.is_none() && was_in_transfer { *looks + 1 } else { 0 };
        *moment = match call {
            None if *looks >= RUNNING_LOOKS => Moment::Now,
            Some(call) if call.would_be_cut_short() => Moment::InTransfer,
            None if was_in_transfer || since.elapsed() < OBSERVATION => *moment,
            _ => Moment::Now,
        };
        let moment = *moment;
        match moment {
            Moment::Now => self.forget(tid),
            Moment::InTransfer => *since = Instant::now(),
            Moment::Soon => {}
        }
        moment
    }

    pub(super) fn forget(&mut self, tid: u32) {
        self.0.remove(&tid);
    }

    pub(super) fn forget_all(&mut self) {
        self.0.clear();
    }
}
