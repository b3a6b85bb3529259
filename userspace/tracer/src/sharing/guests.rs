//! The daemon's list of guests: which processes each gets, and whose turn a waiting thread is.

use std::{
    io::{self, Write as _},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use acctrace_abi::{self as abi, Call, Return, Ticket};
use acctrace_model::{backend::Backend, kernel::Kernel, launch::Launch, record::LossCause};
use foldhash::{HashMap, HashSet};

use super::{
    Claim,
    wire::{self, Note},
};
use crate::{maps::Shared, monotonic_ns, reader::Pieces, verdicts::Verdicts};

/// Past this, calls are left out. Past twice this, the guest is sent away.
const MAX_UNSENT_BYTES: usize = 4 << 20;
const MAX_NAMES: usize = 4096;

pub(super) struct Seat {
    pub(super) claim: Claim,
    feed: UnixStream,
    unsent: Vec<u8>,
    /// `None` for a guest that may see every process.
    may_see: Option<Box<dyn Fn(u32) -> bool + Send>>,
    /// Each with the time at which it was last allowed.
    pub(super) members: HashMap<u32, u64>,
    heard_ns: Arc<AtomicU64>,
    is_silent: bool,
    /// The waits that are left to it, by time and thread.
    pub(super) tickets: HashSet<(u64, u64)>,
    pub(super) overlooked: u32,
    /// What it has been told of handles, since the last call that could free one.
    named: HashMap<(u32, u64), Arc<Kernel>>,
    /// Makes its ledger distrust what it knew before calls were left out.
    gaps: u16,
    lost: [(LossCause, u64); 3],
}

#[derive(Default)]
pub(crate) struct Guests {
    pub(super) seats: Vec<(u64, Seat)>,
    pub(super) seats_given: u64,
    /// By pid, the guest for which its threads wait.
    pub(super) holders: HashMap<u32, u64>,
    pub(super) has_changed: bool,
}

impl Seat {
    pub(super) fn new(
        claim: Claim,
        feed: UnixStream,
        may_see: Option<Box<dyn Fn(u32) -> bool + Send>>,
        heard_ns: Arc<AtomicU64>,
    ) -> Self {
        let (unsent, members, is_silent, tickets, overlooked, named, gaps) = Default::default();
        let lost =
            [LossCause::BufferFull, LossCause::CallsLost, LossCause::NotAnswered].map(|it| (it, 0));
        Self {
            claim,
            feed,
            unsent,
            may_see,
            members,
            heard_ns,
            is_silent,
            tickets,
            overlooked,
            named,
            gaps,
            lost,
        }
    }

    /// A process can gain privileges at any time, so a check counts only for what came before it.
    fn gets(&mut self, pid: u32, time_ns: u64) -> bool {
        let Some(allowed_ns) = self.members.get_mut(&pid) else { return false };
        let Some(may_see) = self.may_see.as_ref().filter(|_| *allowed_ns < time_ns) else {
            return true;
        };
        *allowed_ns = monotonic_ns();
        let is_allowed = may_see(pid);
        if !is_allowed {
            self.members.remove(&pid);
            self.note(&Note::Warning(format!("process {pid} is no longer yours to trace")));
        }
        is_allowed
    }

    pub(super) fn note(&mut self, note: &Note) {
        wire::write_note(&mut self.unsent, note);
    }

    fn count_loss(&mut self, cause: LossCause) {
        self.lost.iter_mut().filter(|it| it.0 == cause).for_each(|it| it.1 += 1);
    }

    /// Returns whether there was room.
    fn pass_call(&mut self, mut call: Call, pieces: &Pieces, launch: Option<&Launch>) -> bool {
        // One that waits must get through, or its handle would have no verdict.
        let has_room = self.unsent.len() < MAX_UNSENT_BYTES || call.flags & abi::WAITING != 0;
        if !has_room || launch.is_none() || self.named.len() >= MAX_NAMES {
            self.named.clear();
        }
        if !has_room {
            self.gaps = self.gaps.wrapping_add(1);
            self.count_loss(launch.map_or(LossCause::CallsLost, |_| LossCause::BufferFull));
            return false;
        }
        if launch.is_some() && self.is_silent && self.claim == Claim::Break {
            self.count_loss(LossCause::NotAnswered);
        }
        let is_news = |launch: &&Launch| {
            let told = self.named.insert((call.pid, launch.handle), launch.kernel.clone());
            told.is_none_or(|told| !Arc::ptr_eq(&told, &launch.kernel))
        };
        let name = launch.filter(is_news).and_then(|launch| launch.kernel.name());
        call.gaps = call.gaps.wrapping_add(self.gaps);
        wire::write_call(&mut self.unsent, &call, pieces, name);
        true
    }

    fn send(&mut self) {
        if self.unsent.len() < MAX_UNSENT_BYTES {
            for index in 0..self.lost.len() {
                if let (cause, count @ 1..) = self.lost[index] {
                    self.lost[index].1 = 0;
                    self.note(&Note::Lost(cause, count));
                }
            }
        }
        let sent = match self.feed.write(&self.unsent) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            result => result.unwrap_or(self.unsent.len()),
        };
        self.unsent.drain(..sent);
        if self.unsent.len() > 2 * MAX_UNSENT_BYTES {
            self.unsent.clear();
            let _ = self.feed.shutdown(Shutdown::Both);
        }
    }

    pub(super) fn end_waits(&mut self, shared: &Shared) {
        for (time_ns, tid) in self.tickets.drain() {
            shared.end_wait(Ticket { time_ns, tid });
        }
    }
}

impl Guests {
    pub(super) fn seat(&mut self, id: u64) -> Option<&mut Seat> {
        self.seats.iter_mut().find(|(each, _)| *each == id).map(|(_, seat)| seat)
    }

    pub(crate) fn overlook(&self, call: &Call) -> bool {
        let holds = |id| self.holders.get(&call.pid) == Some(id);
        self.seats.iter().any(|(id, seat)| seat.overlooked == call.tid && holds(id))
    }

    /// Returns whether a guest will end the thread's wait.
    pub(crate) fn pass_call(
        &mut self,
        call: &Call,
        pieces: &Pieces,
        launch: Option<&Launch>,
        is_waiting: bool,
    ) -> bool {
        let mut is_taken = false;
        for (id, seat) in &mut self.seats {
            let holds = self.holders.get(&call.pid) == Some(id);
            if !seat.gets(call.pid, call.time_ns) {
                self.has_changed |= holds;
                continue;
            }
            let is_passed_over = call.flags & (abi::DECIDED | abi::WAITING) == abi::DECIDED;
            if holds
                && seat.claim == Claim::Break
                && is_passed_over
                && launch.is_some_and(|it| !it.captured)
            {
                continue;
            }
            let (mut call, takes) = (*call, holds && is_waiting);
            call.flags &= if takes { u16::MAX } else { !abi::WAITING };
            if seat.pass_call(call, pieces, launch) && takes {
                is_taken = true;
                seat.tickets.insert((call.time_ns, call.tid.into()));
            }
        }
        is_taken
    }

    pub(crate) fn pass_return(&mut self, returned: &Return) {
        for (_, seat) in &mut self.seats {
            match seat.gets(returned.pid, returned.time_ns) {
                true if seat.unsent.len() >= MAX_UNSENT_BYTES => {
                    seat.gaps = seat.gaps.wrapping_add(1)
                }
                true => wire::write_return(&mut seat.unsent, returned),
                false => {}
            }
        }
    }

    pub(crate) fn pass_forgetting(&mut self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        for (_, seat) in self.seats.iter_mut().filter(|it| it.1.members.contains_key(&pid)) {
            seat.named.clear();
            seat.note(&Note::Forget { time_ns, pid, backend: backend.map(|it| it.name.into()) });
        }
    }

    /// The probes do not say whose calls they have lost.
    pub(crate) fn note_losses(&mut self, losses: &[(LossCause, u64)]) {
        for (_, seat) in self.seats.iter_mut().filter(|it| !it.1.members.is_empty()) {
            losses.iter().for_each(|(cause, count)| seat.note(&Note::Lost(*cause, *count)));
        }
    }

    /// Sends what is due, and takes its threads from a guest that has fallen silent.
    pub(crate) fn tend(&mut self, shared: &Shared, verdicts: &Verdicts) {
        let now_ns = monotonic_ns();
        for (_, seat) in &mut self.seats {
            let silence_ns = now_ns.saturating_sub(seat.heard_ns.load(Relaxed));
            let is_silent = silence_ns > abi::SILENCE_LIMIT_NS;
            self.has_changed |= std::mem::replace(&mut seat.is_silent, is_silent) != is_silent;
            if is_silent {
                seat.end_waits(shared);
            }
            seat.tickets.retain(|(time_ns, _)| time_ns + 2 * abi::HOLD_LIMIT_NS > now_ns);
            seat.send();
        }
        if std::mem::take(&mut self.has_changed) {
            self.choose_holders(verdicts);
        }
    }

    fn choose_holders(&mut self, verdicts: &Verdicts) {
        let mut holders = HashMap::default();
        for claim in [Claim::Break, Claim::Name] {
            for (id, seat) in self.seats.iter().filter(|it| it.1.claim == claim && !it.1.is_silent)
            {
                seat.members.keys().for_each(|pid| _ = holders.entry(*pid).or_insert(*id));
            }
        }
        let earlier = std::mem::replace(&mut self.holders, holders);
        let holders = &self.holders;
        for pid in earlier.keys().chain(holders.keys()) {
            if earlier.get(pid) != holders.get(pid) {
                let shares_row = |other: &u32| other.abs_diff(*pid) % abi::PROCESS_SLOTS == 0;
                let is_held = holders.keys().any(shares_row);
                verdicts
                    .set_flags(*pid, u32::from(is_held) * (abi::HOLD_UNKNOWN | abi::HOLD_CALLS));
                verdicts.forget_handles(*pid);
            }
        }
    }
}
