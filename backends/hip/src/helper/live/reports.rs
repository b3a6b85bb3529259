//! Chooses what to report next.

use std::time::Instant;

use acctrace_helper::{Breakpoint, Cause, Event, Outcome};

use super::{Live, notifier::TICK};
use crate::helper::{
    ffi::{All, Of, abi::*},
    gpu::Wave,
};

const PACKET_BYTES: usize = 64;
/// The types of an HSA packet that runs no kernel: the vendor's own, and the two barriers.
const IDLE_PACKETS: [u8; 3] = [0, 3, 5];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hit {
    /// The wave stands before an instruction that may have one, or be the entry.
    Breakpoint,
    Step,
    Watch {
        address: u64,
        lanes: u64,
    },
    Fault,
}

fn admitted(wave: &Wave, breakpoint: &Breakpoint) -> u64 {
    match (breakpoint.block, breakpoint.thread) {
        (None, None) => wave.active,
        _ if wave.dispatch.is_none() => 0,
        (Some(block), _) if block != wave.block => 0,
        (_, None) => wave.active,
        (_, Some(thread)) => wave.lane_at(thread).map_or(0, |lane| 1 << lane) & wave.active,
    }
}

impl Live {
    /// The cause and the lanes, if it is still wanted.
    fn judge(&self, id: u64, hit: Hit) -> Option<(Cause, u64)> {
        let wave = self.gpu.waves.get(&id)?;
        match hit {
            Hit::Breakpoint if !self.run.unreported.contains(&id) => None,
            // The other waves of the launch wait for its first, which the hardware starts first.
            Hit::Breakpoint if self.is_at_entry(wave) => {
                let is_first = wave.block == [0; 3] && wave.first_thread == 0;
                is_first.then_some((Cause::Entered, wave.used))
            }
            Hit::Breakpoint => {
                let all = self.run.breakpoints.get(&wave.pc)?.iter();
                let lanes = all.fold(0, |lanes, breakpoint| lanes | admitted(wave, breakpoint));
                (lanes != 0).then_some((Cause::Breakpoint, lanes))
            }
            Hit::Step => self.run.stepping.as_ref().map(|_| (Cause::Step, wave.active)),
            Hit::Watch { address, lanes } => {
                self.run.watches.has(address).then_some((Cause::Watch { address }, lanes))
            }
            Hit::Fault => {
                wave.fault.clone().filter(|_| !self.run.is_doomed).map(|it| (it.cause, it.lanes))
            }
        }
    }

    /// The place in `hits` of the next to report. Those before it that are not wanted are dropped.
    pub(super) fn next_hit(&mut self) -> Option<usize> {
        let mut index = 0;
        loop {
            let (id, hit) = *self.run.hits.get(index)?;
            if self.gpu.waves.get(&id).is_some_and(|wave| !self.is_needed(wave)) {
                index += 1;
            } else if self.judge(id, hit).is_some() {
                return Some(index);
            } else {
                self.run.hits.remove(index);
            }
        }
    }

    /// Waves that no breakpoint has admitted may stand at a new one.
    pub(super) fn judge_again(&mut self) {
        self.run.hits.retain(|(_, hit)| *hit != Hit::Breakpoint);
        self.run.hits.extend(self.run.unreported.iter().map(|id| (*id, Hit::Breakpoint)));
    }

    fn next_stop(&mut self) -> Outcome<Option<Event>> {
        let Some((id, hit)) = self.next_hit().and_then(|it| self.run.hits.remove(it)) else {
            return Ok(None);
        };
        let Some((cause, lanes)) = self.judge(id, hit) else { return Ok(None) };
        let wave = self.gpu.waves[&id].clone();
        if matches!(hit, Hit::Breakpoint | Hit::Step) {
            self.run.unreported.remove(&id);
        }
        self.run.is_doomed |=
            wave.fault.as_ref().is_some_and(|it| hit == Hit::Fault && it.exceptions != 0);
        self.on_reported(id, lanes);
        if cause == Cause::Entered {
            self.gpu.session.list(All::Waves)?;
            self.enter(None)?;
        }
        Ok(Some(Event::Stopped(self.gpu.stop(&wave, cause, lanes).into())))
    }

    pub(super) fn poll(&mut self) -> Outcome<Vec<Event>> {
        self.take_events()?;
        let mut events = Vec::new();
        while let Some(note) = self.run.news.pop_front_if(|it| matches!(it, Event::Note { .. })) {
            events.push(note);
        }
        if self.run.is_paused {
            return Ok(events);
        }
        let report = match self.run.news.pop_front() {
            None => self.next_stop()?,
            news => news,
        };
        self.run.is_paused = report.is_some();
        events.extend(report);
        if !self.run.is_paused {
            self.drive()?;
            events.extend(self.look_for_end()?);
        }
        Ok(events)
    }

    pub(super) fn awaits_idle(&self) -> bool {
        let has_launched =
            self.run.entering.as_ref().is_some_and(|it| it.return_address().is_none());
        !self.run.is_paused && (self.run.until_idle || has_launched)
    }

    /// The library has no event for the end of a kernel.
    fn look_for_end(&mut self) -> Outcome<Option<Event>> {
        if !self.awaits_idle() || self.run.last_look.is_some_and(|then| then.elapsed() < TICK / 2) {
            return Ok(None);
        }
        let mut is_idle = !self.holds_waves() && self.gpu.session.list(All::Waves)?.is_empty();
        for queue in if is_idle { self.kernel_queues()? } else { Vec::new() } {
            let (pending, packets) = self.gpu.session.packets(queue)?;
            let mut types = packets.chunks(PACKET_BYTES).map(|packet| packet[0]);
            is_idle &= pending.is_empty()
                || !packets.is_empty() && types.all(|it| IDLE_PACKETS.contains(&it));
        }
        // A look stops the queues, and can take longer than the pause between two.
        self.run.last_look = Some(Instant::now());
        self.look_for_launch(is_idle)?;
        Ok((is_idle && std::mem::take(&mut self.run.until_idle)).then_some(Event::Idle))
    }

    pub(super) fn kernel_queues(&self) -> Outcome<Vec<u64>> {
        let session = &self.gpu.session;
        let kind = |queue: &u64| session.get::<u32>(Of::Queue(*queue), QUEUE_INFO_TYPE).ok();
        let all = session.list(All::Queues)?.into_iter();
        Ok(all.filter(|queue| kind(queue) == Some(OS_QUEUE_TYPE_HSA_AQL)).collect())
    }
}
