//! A loan that lasts until some thread reaches an address.

use std::time::{Duration, Instant};

use super::Server;
use crate::{
    AttachError, Owner, Traps,
    protocol::{Message, Planted, Reply},
};

pub(super) struct Goal {
    pid: u32,
    address: u64,
    /// The session's traps, to which the goal's is added for the while.
    earlier: Option<Traps>,
    /// The request that waits for it, and until when.
    awaited: Option<(u64, Instant)>,
}

impl Server {
    pub(super) fn aim_at(&mut self, address: u64) -> Result<Planted, AttachError> {
        let pid = self.stop.as_ref().ok_or(AttachError::NoProcess(0))?.pid;
        let earlier = self.followed.get(&pid).and_then(|each| each.traps(Owner::Session)).cloned();
        let mut traps = earlier.clone().unwrap_or_default();
        traps.code.push(address);
        let planted = self.plant(pid, Owner::Session, traps)?;
        self.goal = Some(Goal { pid, address, earlier, awaited: None });
        Ok(planted)
    }

    /// With a goal, the reply comes later.
    pub(super) fn await_goal(&mut self, request: u64, patience: Duration) -> Option<Reply> {
        let Some(goal) = &mut self.goal else { return Some(Reply::Done(false)) };
        goal.awaited = Some((request, Instant::now() + patience));
        if patience.is_zero() || !self.lend(None) {
            self.end_goal(false);
        }
        None
    }

    /// Whether the thread is at the goal. If so it stays there, and nobody else hears of it.
    pub(super) fn reaches_goal(&mut self, tid: u32, address: u64) -> bool {
        let is_there = self.goal.as_ref().is_some_and(|goal| goal.address == address);
        if is_there {
            self.stop.iter_mut().flat_map(|stop| &mut stop.loan).for_each(|loan| loan.keep(tid));
            self.end_goal(true);
        }
        is_there
    }

    pub(super) fn tend_goal(&mut self) {
        let awaited = self.goal.as_ref().and_then(|goal| goal.awaited);
        if awaited.is_some_and(|(_, deadline)| Instant::now() >= deadline) {
            self.end_goal(false);
        }
    }

    pub(super) fn end_goal(&mut self, is_reached: bool) {
        let Some(Goal { pid, earlier, awaited, .. }) = self.goal.take() else { return };
        // The session may have been unfollowed meanwhile.
        let process = self.followed.get_mut(&pid).filter(|it| it.traps(Owner::Session).is_some());
        process.into_iter().for_each(|process| process.want(Owner::Session, earlier.clone()));
        self.apply_traps(pid);
        if let Some((request, _)) = awaited {
            self.send(Message::Reply(request, Reply::Done(is_reached)));
        }
    }
}
