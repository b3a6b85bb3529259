//! The daemon's handle on one guest, and its answers to that guest's requests.

use std::{
    io::{self, Read as _, Write as _},
    os::unix::net::UnixStream,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use acctrace_abi::{HandleKey, Ticket};
use acctrace_model::{record::RuntimeLoad, sync::lock};
use zerocopy::{IntoBytes as _, transmute};

use super::{
    Claim, Guests,
    guests::Seat,
    wire::{Note, Request, step},
};
use crate::{Probes, monotonic_ns, stream::Stream};

/// Between the requests of a guest that has used up its burst.
const PAUSE_NS: u64 = 500_000;
const BURST_NS: u64 = 1000 * PAUSE_NS;

pub struct Invitation {
    pub claim: Claim,
    /// The guest reads its other end.
    pub feed: UnixStream,
    /// It is asked again and again, and must not use the probes. `None` allows every process.
    pub may_see: Option<Box<dyn Fn(u32) -> bool + Send>>,
}

/// Dropping it lets go of every thread that waits for the guest.
pub struct Guest {
    id: u64,
    stream: Arc<Mutex<Stream>>,
    /// Apart from the stream, whose lock may be taken for long.
    heard_ns: Arc<AtomicU64>,
}

impl Probes {
    /// The settings must be the daemon's.
    pub fn invite(&self, Invitation { claim, feed, may_see }: Invitation) -> io::Result<Guest> {
        feed.set_nonblocking(true)?;
        let heard_ns = Arc::new(AtomicU64::new(monotonic_ns()));
        let stream = &mut *lock(&self.stream);
        let guests = stream.guests.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        guests.seats_given += 1;
        guests.seats.push((guests.seats_given, Seat::new(claim, feed, may_see, heard_ns.clone())));
        Ok(Guest { id: guests.seats_given, stream: self.stream.clone(), heard_ns })
    }
}

impl Guest {
    /// What the ring has by now is dealt with first, as things stood.
    fn change(&self, change: impl FnOnce(&mut Seat)) {
        let stream = &mut *lock(&self.stream);
        stream.pump(stream.end(), usize::MAX);
        if let Some(guests) = &mut stream.guests {
            guests.seat(self.id).map(change);
            guests.has_changed = true;
        }
        stream.tend_guests();
    }

    /// From now on it gets the process's calls.
    pub fn admit(&self, load: &RuntimeLoad) {
        let RuntimeLoad { time_ns, pid, process, backend, path, entry_points, late } = load.clone();
        let backend = backend.into();
        self.change(|seat| {
            seat.members.entry(pid).or_default();
            seat.note(&Note::Load { time_ns, pid, process, backend, path, entry_points, late });
        });
    }

    pub fn note_exit(&self, pid: u32, time_ns: u64) {
        self.change(|seat| {
            if seat.members.remove(&pid).is_some() {
                seat.note(&Note::Exit { time_ns, pid });
            }
        });
    }

    pub fn dismiss(&self, pid: u32) {
        self.change(|seat| _ = seat.members.remove(&pid));
    }

    pub fn warn(&self, message: String) {
        self.change(|seat| seat.note(&Note::Warning(message)));
    }

    /// Returns when the guest has gone.
    pub fn serve(&self, mut socket: &UnixStream) {
        let (mut request, mut credit) = (Request::default(), BURST_NS);
        while socket.read_exact(request.as_mut_bytes()).is_ok() {
            let now_ns = monotonic_ns();
            let elapsed_ns = now_ns.saturating_sub(self.heard_ns.swap(now_ns, Relaxed));
            let answer = self.answer(request).unwrap_or(false);
            if socket.write_all(&[answer.into()]).is_err() {
                return;
            }
            // A thread's wait pays for the requests that it takes.
            let earned = u64::from(answer && request.step == step::END_WAIT) * 8 * PAUSE_NS;
            credit = (credit + elapsed_ns + earned).min(BURST_NS).saturating_sub(PAUSE_NS);
            if credit == 0 {
                std::thread::sleep(Duration::from_nanos(PAUSE_NS));
            }
        }
    }

    fn answer(&self, Request { step, words }: Request) -> Option<bool> {
        match step {
            step::HEARTBEAT => {}
            step::DISARM => self.change(|seat| seat.claim = Claim::Listen),
            step::OVERLOOK => self.change(|seat| seat.overlooked = words[0] as u32),
            step::FLUSH => self.change(|seat| seat.note(&Note::Flushed)),
            _ => return self.steer_probes(step, words),
        }
        Some(true)
    }

    /// Only its own waits, and the handles of the processes that it holds.
    fn steer_probes(&self, step: u64, [a, b, c, waits, lifetime_ns]: [u64; 5]) -> Option<bool> {
        let Stream { guests, ring, shared, .. } = &mut *lock(&self.stream);
        let (guests, verdicts) = (guests.as_mut()?, &mut ring.as_mut()?.verdicts);
        let ticket = Ticket { time_ns: a, tid: b };
        let tickets = &mut guests.seat(self.id)?.tickets;
        match step {
            step::IS_WAITING => {
                return Some(tickets.contains(&(a, b)) && shared.is_waiting(ticket));
            }
            step::END_WAIT => return Some(tickets.remove(&(a, b)) && shared.end_wait(ticket)),
            step::VERDICT => {
                let key: HandleKey = transmute!([a, b, c]);
                guests.holders.get(&key.pid).filter(|id| **id == self.id)?;
                let lifetime = Duration::from_nanos(lifetime_ns.min(u64::MAX / 2));
                verdicts.set(key, waits != 0, &[], (lifetime_ns != 0).then_some(lifetime));
            }
            step::FORGET_VERDICTS => {
                let own = guests.holders.iter().filter(|(_, id)| **id == self.id);
                own.for_each(|(pid, _)| verdicts.forget_handles(*pid));
            }
            _ => return None,
        }
        Some(true)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let stream = &mut *lock(&self.stream);
        if let Some(Guests { seats, has_changed, .. }) = &mut stream.guests {
            let own = seats.extract_if(.., |(id, _)| *id == self.id);
            own.for_each(|(_, mut seat)| seat.end_waits(&stream.shared));
            *has_changed = true;
        }
        stream.tend_guests();
    }
}
