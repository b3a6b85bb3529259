//! Watchpoints. The hardware has a few, each for 64 aligned bytes or more of global memory, and
//! does not tell which lane has touched which of them.

use std::ops::Range;

use acctrace_helper::{Lane, Outcome, Watch};

use super::{Live, reports::Hit};
use crate::helper::{
    ffi::{Of, abi::*},
    gpu::{LOCAL, PRIVATE_LANE, Wave},
};

struct Watchpoint {
    id: u64,
    range: Range<u64>,
    reads: bool,
}

/// With the global addresses that it has.
type Placed = (Watch, Vec<Range<u64>>);

#[derive(Default)]
pub(super) struct Watches {
    wanted: Vec<Placed>,
    in_hardware: Vec<Watchpoint>,
}

impl Watches {
    pub(super) fn has(&self, address: u64) -> bool {
        self.wanted.iter().any(|(watch, _)| watch.address == address)
    }
}

fn span(start: u64, bytes: u64) -> Range<u64> {
    start..start.saturating_add(bytes)
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Live {
    /// The lanes' private memory is interleaved in global memory.
    fn place(&self, watch: Watch) -> Outcome<Placed> {
        if let Some(known) = self.run.watches.wanted.iter().find(|known| known.0 == watch) {
            return Ok(known.clone());
        }
        let mut rest = span(watch.address, watch.bytes);
        if watch.address < LOCAL {
            return Ok((watch, Vec::from([rest])));
        }
        if watch.address < PRIVATE_LANE {
            return Err(
                "the hardware cannot watch shared memory; use a breakpoint with a condition".into(),
            );
        }
        let mut waves = self.gpu.waves.values();
        let owner = waves
            .find_map(|it| Some(Lane { warp: it.id, lane: it.lane_of(watch.owner.as_ref()?)? }));
        let mut ranges = Vec::new();
        while !rest.is_empty() {
            let (whose, within) = self.gpu.locate(owner, rest.start)?;
            let (global, contiguous) = self.gpu.session.to_global(whose, within)?;
            let bytes = contiguous.clamp(1, rest.end - rest.start);
            ranges.push(span(global, bytes));
            rest.start += bytes;
        }
        Ok((watch, ranges))
    }

    pub(super) fn set_watches(&mut self, watches: Vec<Watch>) -> Outcome<()> {
        let wanted = watches.into_iter().map(|it| self.place(it)).collect::<Outcome<Vec<_>>>()?;
        if wanted != self.run.watches.wanted {
            if let Err(reason) = self.program(&wanted) {
                return self.program(&self.run.watches.wanted.clone()).and(Err(reason));
            }
            self.run.watches.wanted = wanted;
        }
        Ok(())
    }

    fn program(&mut self, wanted: &[Placed]) -> Outcome<()> {
        let (session, set) = (&self.gpu.session, &mut self.run.watches.in_hardware);
        while let Some(watchpoint) = set.pop() {
            session.remove_watchpoint(watchpoint.id)?;
        }
        let ranges =
            wanted.iter().flat_map(|(watch, all)| all.iter().map(|it| (it.clone(), watch.reads)));
        for (mut rest, reads) in ranges {
            while !rest.is_empty() {
                let covers = |it: &&Watchpoint| it.range.contains(&rest.start) && it.reads >= reads;
                if let Some(watchpoint) = set.iter().find(covers) {
                    rest.start = watchpoint.range.end;
                    continue;
                }
                let kind = if reads { WATCHPOINT_KIND_ALL } else { WATCHPOINT_KIND_STORE_AND_RMW };
                let id =
                    session.set_watchpoint(&rest, kind).map_err(|failure| match failure.code {
                        STATUS_ERROR_NO_WATCHPOINT_AVAILABLE => {
                            format!(
                                "the GPU has no more than {} watchpoints; delete one",
                                set.len()
                            )
                        }
                        _ => failure.into(),
                    })?;
                let get = |query| session.get::<u64>(Of::Watchpoint(id), query);
                let range = span(get(WATCHPOINT_INFO_ADDRESS)?, get(WATCHPOINT_INFO_SIZE)?);
                let is_useful = range.contains(&rest.start);
                set.push(Watchpoint { id, range, reads });
                is_useful.then_some(()).ok_or("the GPU cannot watch that address")?;
            }
        }
        Ok(())
    }

    pub(super) fn watch_hits(&self, wave: &Wave) -> Vec<Hit> {
        let Watches { wanted, in_hardware } = &self.run.watches;
        // It fails for a watchpoint that has been removed since.
        let ids = self.gpu.session.triggered_watchpoints(wave.id).unwrap_or_default();
        let fired = Vec::from_iter(in_hardware.iter().filter(|it| ids.contains(&it.id)));
        let accesses = self.gpu.last_accesses(wave);
        let hit = |(watch, ranges): &Placed| {
            let near = Vec::from_iter(
                fired.iter().filter(|it| ranges.iter().any(|own| overlap(own, &it.range))),
            );
            near.first()?;
            let is_private = watch.address >= PRIVATE_LANE;
            let suspects =
                if is_private { 1 << wave.lane_of(watch.owner.as_ref()?)? } else { u64::MAX };
            let own = span(watch.address, watch.bytes);
            // The latest access that explains the stop tells whether it was to the watched bytes.
            let told = accesses
                .iter()
                .filter(|access| access.writes || near.iter().any(|it| it.reads))
                .find_map(|access| {
                    let touch = |range: &Range<u64>| {
                        let all = access
                            .addresses
                            .iter()
                            .filter(|it| overlap(&span(it.1, access.bytes), range));
                        all.fold(0u64, |lanes, (lane, _)| lanes | 1 << lane)
                    };
                    let explains = touch(&own) != 0 || near.iter().any(|it| touch(&it.range) != 0);
                    explains.then(|| if access.writes || watch.reads { touch(&own) } else { 0 })
                });
            let lanes = told.unwrap_or(wave.active) & suspects;
            (lanes != 0).then_some(Hit::Watch { address: watch.address, lanes })
        };
        wanted.iter().filter_map(hit).collect()
    }
}
