//! Reads the ring in order, keeps the ledger, and answers the threads that wait.

mod hosting;
mod launches;
mod ring;

use std::sync::Arc;

use acctrace_abi::{self as abi, Call, Return, Ticket};
use acctrace_ledger::{Entered, History, Ledger, Release, Returned};
use acctrace_model::{
    backend::{Backend, LifeCycle},
    pattern::Pattern,
    record::Record,
};
use acctrace_symbols::Process;
use foldhash::HashMap;

use self::launches::Forwarded;
pub(crate) use self::ring::Ring;
use crate::{
    Mode, Settings, TracerError,
    calibration::Traps,
    decode,
    gate::GateQueue,
    maps::Shared,
    monotonic_ns,
    reader::{Entry, Pieces},
    sharing::Guests,
    sites::{Role, Site},
    verdicts::{Releases, Since},
};

/// How often the ledger is checked for processes whose exit nobody has reported.
const SWEEP_PERIOD_NS: u64 = 5_000_000_000;

const USUAL_BATCH: usize = 512;

pub(crate) struct Stream {
    pub(crate) shared: Arc<Shared>,
    mode: Mode,
    gate_judges: bool,
    /// `None` where traps stand in for the probes. Then every thread waits, and every call is seen.
    pub(crate) ring: Option<Ring>,
    /// Matching launches, where no probe counts them.
    hits: u64,
    pub(crate) ledger: Ledger,
    /// Records that have yet to be fetched.
    pub(crate) outbox: Vec<Record>,
    pub(crate) gate: GateQueue,
    /// By thread and time.
    forwarded: HashMap<(u32, u64), Forwarded>,
    swept_ns: u64,
    /// Only the daemon has them.
    pub(crate) guests: Option<Guests>,
    pub(crate) traps: Traps,
}

impl Stream {
    pub(crate) fn new(
        shared: Arc<Shared>,
        mut settings: Settings,
        ring: Option<Ring>,
    ) -> Result<Self, TracerError> {
        if settings.has_guests {
            // Arguments and stops are the guests' business.
            (settings.mode, settings.selection.arguments) = (Mode::RecordUnnamed, false);
        }
        Ok(Self {
            shared,
            mode: settings.mode,
            gate_judges: settings.gate_judges,
            ring,
            hits: 0,
            ledger: Ledger::new(settings.selection, settings.mode == Mode::Break),
            outbox: Vec::new(),
            gate: GateQueue::new()?,
            forwarded: HashMap::default(),
            swept_ns: 0,
            guests: settings.has_guests.then(Guests::default),
            traps: Traps::default(),
        })
    }

    pub(crate) fn end(&self) -> u64 {
        self.ring.as_ref().map_or(0, |ring| ring.reader.end())
    }

    pub(crate) fn hits(&self) -> u64 {
        self.ring.as_ref().map_or(self.hits, |ring| ring.reader.hits())
    }

    fn releases(&self) -> Option<Arc<Releases>> {
        self.ring.as_ref().map(|ring| ring.releases.clone())
    }

    /// Reads up to `end`, or until the outbox has `limit` records.
    pub(crate) fn pump(&mut self, end: u64, limit: usize) {
        let Some(ring) = &self.ring else { return };
        if self.outbox.capacity() == 0 && ring.reader.is_before(end) {
            self.outbox.reserve(limit.min(USUAL_BATCH));
        }
        self.take_in(|stream| {
            stream.ring.as_mut().filter(|_| stream.outbox.len() < limit)?.reader.next(end)
        });
        self.ring.iter().for_each(|ring| ring.reader.free());
    }

    /// Takes entries for as long as `next` has one.
    pub(crate) fn take_in(&mut self, mut next: impl FnMut(&mut Self) -> Option<Entry>) {
        let (shared, releases) = (self.shared.clone(), self.releases());
        let still_waits = |call: &acctrace_ledger::Call<'_>| {
            shared.is_waiting(Ticket { time_ns: call.time_ns, tid: call.tid.into() })
        };
        let since = Since { releases: releases.as_deref(), stands: &still_waits };
        while let Some(entry) = next(self) {
            match entry {
                Entry::Call(call, pieces) => {
                    let Some(site) = shared.sites.get(call.site) else { continue };
                    let is_waiting =
                        call.flags & abi::WAITING != 0 && shared.is_waiting(call.ticket());
                    let context = context(&call, site, &since, is_waiting);
                    match self.guests {
                        Some(_) => self.host_call(call, site, &pieces, &context),
                        None => self.on_call(&call, site, pieces, &context),
                    }
                }
                Entry::Return(returned) => {
                    if let Some(guests) = &mut self.guests {
                        guests.pass_return(&returned);
                        self.outbox.push(Record::Return {
                            pid: returned.pid,
                            frame: returned.stack_pointer,
                        });
                    }
                    let Return { time_ns, pid, has_stored, stack_pointer, value, stored } =
                        returned;
                    let stored = (has_stored != 0).then_some(stored);
                    self.ledger.leave(pid, stack_pointer, Returned { time_ns, value, stored });
                    self.collect();
                }
            }
        }
    }

    fn collect(&mut self) {
        self.ledger.take_records(&mut self.outbox);
    }

    fn on_call(
        &mut self,
        call: &Call,
        site: &Site,
        pieces: Pieces,
        context: &acctrace_ledger::Call<'_>,
    ) {
        if site.launch().is_some() {
            return self.on_launch(call, site, pieces, context);
        }
        self.follow(call, site, &pieces, context);
        if context.is_waiting {
            self.shared.end_wait(call.ticket());
        }
    }

    /// For all but launches. Returns whether the call's return will be seen.
    fn follow(
        &mut self,
        call: &Call,
        site: &Site,
        pieces: &Pieces,
        context: &acctrace_ledger::Call<'_>,
    ) -> bool {
        let (first, mut is_seen) = (call.words[0], false);
        match site.role {
            Role::Launch(..) => {}
            Role::LifeCycle(effect) => self.ledger.release(
                context,
                match effect {
                    LifeCycle::Retain(handle_type) => Release::Retain(handle_type, first),
                    LifeCycle::Release(handle_type) => Release::Release(handle_type, first),
                    _ if site.api.module_unloads.contains(&site.symbol) => Release::Module(first),
                    LifeCycle::Unload => Release::Everything,
                },
            ),
            Role::Follow(function) => {
                is_seen = self.shared.compiled[usize::from(call.site)].has(abi::AWAITS_RETURN)
                    && (call.flags & abi::RETURNS_PROBED != 0
                        || self
                            .ring
                            .as_mut()
                            .is_some_and(|ring| ring.cover_caller(call, context.is_waiting)));
                let entered = Entered {
                    function,
                    arguments: &decode::arguments(call),
                    input: pieces.get(abi::INPUT).unwrap_or_default(),
                    started_ns: if context.is_waiting { monotonic_ns() } else { call.time_ns },
                    frame: is_seen.then_some(call.stack_pointer),
                };
                self.ledger.enter(context, &entered);
            }
        }
        self.collect();
        is_seen
    }

    /// What a process did before `time_ns`, with one runtime or all, says nothing about it now.
    pub(crate) fn forget(&mut self, pid: u32, time_ns: u64, backend: Option<&Backend>) {
        // Its earlier launches still need their names.
        self.pump(self.end(), usize::MAX);
        self.ring.iter_mut().for_each(|ring| ring.forget(pid, time_ns, backend));
        self.ledger.forget(pid, time_ns, backend);
        self.guests.iter_mut().for_each(|guests| guests.pass_forgetting(pid, time_ns, backend));
        self.collect();
    }

    pub(crate) fn select(&mut self, patterns: &[Pattern]) {
        self.ledger.select(patterns);
        self.shared.uplink().inspect(|uplink| uplink.forget_verdicts());
        if let Some(ring) = &self.ring {
            (0..abi::PROCESS_SLOTS).for_each(|row| ring.verdicts.forget_handles(row));
        }
    }

    pub(crate) fn sweep_if_due(&mut self) {
        let now_ns = monotonic_ns();
        if now_ns - self.swept_ns >= SWEEP_PERIOD_NS {
            self.swept_ns = now_ns;
            let processes = self.ledger.processes().into_iter();
            for pid in processes.filter(|pid| !Process(*pid).entry("").exists()) {
                self.forget(pid, now_ns, None);
            }
        }
    }

    /// Reports the calls that have not returned.
    pub(crate) fn finish(&mut self) {
        self.pump(self.end(), usize::MAX);
        self.ledger.processes().into_iter().for_each(|pid| self.ledger.close(pid));
        self.collect();
    }
}

fn context<'a>(
    call: &Call,
    site: &Site,
    history: &'a dyn History,
    is_waiting: bool,
) -> acctrace_ledger::Call<'a> {
    let mut context = acctrace_ledger::Call::new(site.api, site.name, history);
    (context.time_ns, context.pid, context.tid) = (call.time_ns, call.pid, call.tid);
    (context.probe_address, context.gaps, context.is_waiting) =
        (call.probe_address, call.gaps, is_waiting);
    context
}
