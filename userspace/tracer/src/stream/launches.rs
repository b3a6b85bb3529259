//! What becomes of a launch: a record, a verdict for its handle, or a turn at the gate.

use std::time::Duration;

use acctrace_abi::{self as abi, Call, HandleKey};
use acctrace_ledger::{Passed, Sample};
use acctrace_model::{
    api::Passing,
    argument::Arguments,
    gate::{HeldLaunch, Verdict},
    launch::Launch,
    record::Record,
};
use zerocopy::{FromBytes as _, transmute};

use super::{Stream, context};
use crate::{
    Mode, decode,
    reader::Pieces,
    sharing::daemons_name,
    sites::{Role, Site},
    verdicts::Since,
};

type Context<'a> = acctrace_ledger::Call<'a>;

/// A launch that is at the gate.
pub(super) struct Forwarded {
    call: Call,
    /// `None` once it is chosen; until then it awaits its name.
    pieces: Option<Pieces>,
}

impl Stream {
    pub(super) fn on_launch(
        &mut self,
        call: &Call,
        site: &Site,
        mut pieces: Pieces,
        context: &Context<'_>,
    ) {
        let Some(function) = site.launch() else { return };
        let mut launch = decode::launch(call, site, function, self.shared.unidentified.clone());
        if let Some((symbol, source)) = daemons_name(&pieces, &self.shared.sites) {
            self.ledger.adopt(context, (function.handle_type, launch.handle), symbol, source);
        }
        let identity = self.ledger.identify(context, function.handle_type, &mut launch);
        let is_decided = call.flags & abi::DECIDED != 0;
        if context.is_waiting && (identity.needs_call || self.gate_judges) {
            return self.forward(call, site, launch, Some(pieces));
        }
        if context.is_waiting && !is_decided {
            self.decide(call, site, context, identity.matches, identity.expires);
        }
        let is_passed_over =
            self.gate_judges && !is_decided && self.mode == Mode::Record { filtered: true };
        let is_chosen = identity.matches
            && !is_passed_over
            && self.choose(call, site, context, &mut launch, &mut pieces);
        if self.mode == Mode::Break
            && is_chosen
            && context.is_waiting
            && !self.shared.passes_during_stop(call.pid)
        {
            return self.forward(call, site, launch, None);
        }
        if context.is_waiting && !self.shared.end_wait(call.ticket()) && launch.arguments.is_some()
        {
            let reason = "the thread went on before they were read".into();
            launch.arguments = Some(Arguments::new(Vec::new(), Some(reason)).into());
        }
        if is_chosen {
            self.add_stack(context, &mut launch, &pieces);
        }
        self.collect();
        if is_chosen && self.mode != Mode::Break {
            self.outbox.push(Record::Launch(launch));
        }
    }

    fn add_stack(&mut self, context: &Context<'_>, launch: &mut Launch, pieces: &Pieces) {
        let registers = pieces.get(abi::REGISTERS).map(<[u64; 17]>::read_from_bytes);
        if let Some(Ok(registers)) = registers {
            let stack = pieces.get(abi::STACK).unwrap_or_default();
            self.ledger.add_stack(context, launch, Sample { registers, stack });
        }
    }

    pub(super) fn key(&self, call: &Call) -> HandleKey {
        let site = &self.shared.compiled[usize::from(call.site)];
        call.key(call.word(site.handle_word), site.handle_space.into())
    }

    /// Tells the probes how to treat the handle's later launches.
    fn decide(
        &mut self,
        call: &Call,
        site: &Site,
        context: &Context<'_>,
        matches: bool,
        expires: Option<Duration>,
    ) {
        let key = self.key(call);
        if let Some(uplink) = self.shared.uplink() {
            return uplink.set_verdict(key, matches && self.mode == Mode::Break, expires);
        }
        let Some(ring) = &mut self.ring else { return };
        // When armed, the thread waits at each match, and its arguments are read in place.
        let copies =
            matches && self.mode != Mode::Break && self.ledger.selection().needs_arguments();
        let parameters = site
            .launch()
            .filter(|_| copies)
            .map(|function| self.ledger.parameters(context, function.handle_type, key.handle));
        if context.history.released_since(context, key.handle) {
            return;
        }
        let is_provisional = parameters.as_ref().is_some_and(|known| known.is_provisional());
        let expires = if is_provisional { Some(Duration::ZERO) } else { expires };
        ring.verdicts.set(
            key,
            matches,
            parameters.as_ref().map_or(&[], |known| &known.list),
            expires,
        );
    }

    fn choose(
        &mut self,
        call: &Call,
        site: &Site,
        context: &Context<'_>,
        launch: &mut Launch,
        pieces: &mut Pieces,
    ) -> bool {
        let Role::Launch(function, passing) = site.role else { return false };
        let compiled = &self.shared.compiled[usize::from(call.site)];
        let passed = match passing {
            Some(Passing::OnHandle { .. }) => Passed::OnHandle,
            Some(_) if context.is_waiting => Passed::At {
                array: call.word(compiled.arguments_word),
                extra: call.word(compiled.extra_word),
            },
            Some(_) => match pieces.take(abi::PACKED_ARGUMENTS) {
                Some(packed) => Passed::Packed(packed),
                None => Passed::Separate(pieces.take_arguments()),
            },
            None => Passed::Missing("this call does not pass them"),
        };
        let hit = || match &self.ring {
            Some(ring) if call.hit == 0 => ring.reader.count_hit(),
            Some(_) => call.hit,
            None => {
                self.hits += 1;
                self.hits
            }
        };
        self.ledger.choose(context, function.handle_type, launch, passed, hit)
    }

    fn forward(&mut self, call: &Call, site: &Site, launch: Launch, pieces: Option<Pieces>) {
        let Some(handle_type) = site.launch().map(|function| function.handle_type) else { return };
        let key = transmute!(self.key(call));
        self.forwarded.insert((call.tid, call.time_ns), Forwarded { call: *call, pieces });
        self.gate.push(HeldLaunch { launch, handle_type, probe_address: call.probe_address, key });
    }

    /// Runs `work` on a launch that is at the gate.
    fn at_gate<T>(
        &mut self,
        held: &HeldLaunch,
        is_waiting: bool,
        work: impl FnOnce(&mut Self, &Call, &Site, &Context<'_>) -> T,
    ) -> Option<T> {
        let call = self.forwarded.get(&id_of(held))?.call;
        let (shared, releases) = (self.shared.clone(), self.releases());
        let site = shared.sites.get(call.site)?;
        Some(work(
            self,
            &call,
            site,
            &context(
                &call,
                site,
                &Since { releases: releases.as_deref(), stands: &|_| is_waiting },
                is_waiting,
            ),
        ))
    }

    pub(crate) fn recall(&mut self, held: &HeldLaunch) -> Option<Verdict> {
        let Forwarded { call, pieces } = self.forwarded.get(&id_of(held))?;
        if pieces.is_none() || (self.gate_judges && call.flags & abi::DECIDED != 0) {
            return Some(Verdict {
                kernel: held.launch.kernel.clone(),
                matches: true,
                expires: None,
            });
        }
        // Another thread may have had its turn with the same handle.
        let known = self.at_gate(held, true, |stream, _, _, context| {
            stream.ledger.recall(context, held.handle_type, held.launch.handle)
        });
        let (kernel, matches) = known.flatten().filter(|_| !self.gate_judges)?;
        Some(Verdict { kernel, matches, expires: None })
    }

    pub(crate) fn remember(&mut self, held: &HeldLaunch, verdict: &Verdict) {
        let is_at_gate = self.at_gate(held, true, |stream, call, site, context| {
            let handle = (held.handle_type, held.launch.handle);
            stream.ledger.learn(context, handle, verdict.kernel.clone(), verdict.expires);
            stream.decide(call, site, context, verdict.matches, verdict.expires);
        });
        let (key, matches, expires) = (transmute!(held.key), verdict.matches, verdict.expires);
        match (is_at_gate, &mut self.ring, self.shared.uplink()) {
            (None, Some(ring), _) => ring.verdicts.set(key, matches, &[], expires),
            (None, _, Some(uplink)) => uplink.set_verdict(key, matches, expires),
            _ => {}
        }
    }

    /// Ends a launch's turn at the gate, and says whether it is wanted.
    pub(crate) fn complete(
        &mut self,
        held: &HeldLaunch,
        launch: &mut Launch,
        is_stopped: bool,
    ) -> bool {
        let pieces = self.forwarded.get_mut(&id_of(held)).and_then(|turn| turn.pieces.take());
        let is_chosen = pieces.is_none_or(|mut pieces| {
            let choose = |stream: &mut Self, call: &Call, site: &Site, context: &Context<'_>| {
                let is_chosen = stream.ledger.selection().matches(&launch.kernel)
                    && stream.choose(call, site, context, launch, &mut pieces);
                if is_chosen {
                    stream.add_stack(context, launch, &pieces);
                }
                is_chosen
            };
            self.at_gate(held, is_stopped, choose).unwrap_or(false)
        });
        self.forwarded.remove(&id_of(held));
        self.collect();
        is_chosen
    }

    /// The thread has given up waiting for its turn.
    pub(crate) fn abandon(&mut self, held: &HeldLaunch) {
        let mut launch = held.launch.clone();
        if self.complete(held, &mut launch, false) && self.mode != Mode::Break {
            self.outbox.push(Record::Launch(launch));
        }
    }
}

fn id_of(held: &HeldLaunch) -> (u32, u64) {
    (held.launch.tid, held.launch.time_ns)
}
