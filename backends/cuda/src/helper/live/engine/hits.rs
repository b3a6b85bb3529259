//! The warps that stand at breakpoints. Each is reported if it is wanted, and then stepped past.

use std::collections::{BTreeSet, HashMap};

use acctrace_helper::{Breakpoint, Outcome, Triple};

use super::{
    Engine, Finding, Turn,
    breakpoints::{Breakpoints, Site},
};
use crate::helper::{
    gpu::{WARP_SIZE, WarpAt, WarpState, lanes_of},
    live::{
        ffi::codes::step,
        gpu::{LiveGpu, asked, warps_of},
    },
};

pub(super) const ANY_LANE: u32 = u32::MAX;

/// The address at which each lane was reported, for as long as it stays there.
struct Reported {
    block: (u64, Triple),
    pcs: [Option<u64>; WARP_SIZE as usize],
}

#[derive(Default)]
pub(super) struct Hits {
    /// Those of this suspension that are yet to be seen to. `None` until the devices are asked.
    pub(super) standing: Option<BTreeSet<WarpAt>>,
    pub(super) may_have_trapped: bool,
    reported: HashMap<WarpAt, Reported>,
    /// Where warps have trapped at no breakpoint of ours.
    strays: HashMap<WarpAt, (u64, Triple, u64)>,
    /// A breakpoint that some warp passes only while the whole device runs.
    impassable: Option<Site>,
}

impl Hits {
    /// Returns the breakpoint that has to stay out for a moment.
    pub(super) fn before_run(&mut self, breakpoints: &Breakpoints) -> Option<Site> {
        // From other addresses lanes move on unseen.
        self.reported.retain(|at, reported| {
            let is_watched = |pc: &u64| breakpoints.asked.contains_key(&(at.device, *pc));
            reported.pcs = reported.pcs.map(|pc| pc.filter(is_watched));
            reported.pcs.iter().any(Option::is_some)
        });
        self.impassable.take()
    }

    /// Warps of that one's multiprocessor have moved.
    pub(super) fn follow(&mut self, gpu: &LiveGpu, at: WarpAt) -> Outcome<()> {
        let neighbours =
            self.reported.iter_mut().filter(|it| (it.0.device, it.0.sm) == (at.device, at.sm));
        for (at, reported) in neighbours {
            let state = gpu.state(*at)?.unwrap_or_default();
            for (lane, pc) in reported.pcs.iter_mut().enumerate() {
                pc.take_if(|pc| state.valid >> lane & 1 == 0 || state.lanes[lane].pc != *pc);
            }
        }
        self.reported.retain(|_, reported| reported.pcs.iter().any(Option::is_some));
        Ok(())
    }

    pub(super) fn mark(&mut self, at: WarpAt, state: &WarpState, lanes: u32) {
        let fresh = || Reported { block: (state.grid, state.block), pcs: Default::default() };
        let reported = self.reported.entry(at).or_insert_with(fresh);
        if reported.block != (state.grid, state.block) {
            *reported = fresh();
        }
        lanes_of(lanes)
            .for_each(|lane| reported.pcs[lane as usize] = Some(state.lanes[lane as usize].pc));
    }
}

/// Where the warp's active lanes stand.
pub(super) fn site_of(at: WarpAt, state: &WarpState) -> Site {
    let lane = lanes_of(state.active).chain(lanes_of(state.valid)).next().unwrap_or(0);
    (at.device, state.lanes[lane as usize].pc)
}

impl Engine {
    /// The active lanes that a breakpoint is meant for, unless they have been reported there.
    pub(super) fn unreported_lanes(&self, at: WarpAt, state: &WarpState) -> u32 {
        let site = site_of(at, state);
        let Some(breakpoints) = self.breakpoints.asked.get(&site) else { return 0 };
        let reported =
            self.hits.reported.get(&at).filter(|it| it.block == (state.grid, state.block));
        let is_new = |lane: &u32| {
            let thread = state.lanes[*lane as usize].thread.map(u64::from);
            let admits = |it: &Breakpoint| {
                it.block.is_none_or(|block| block == state.block)
                    && it.thread.is_none_or(|it| it == thread)
            };
            breakpoints.iter().any(admits)
                && reported.is_none_or(|it| it.pcs[*lane as usize] != Some(site.1))
        };
        lanes_of(state.active).filter(is_new).fold(0, |mask, lane| mask | 1 << lane)
    }

    fn broken_warps(&mut self) -> Outcome<BTreeSet<WarpAt>> {
        let mut broken = BTreeSet::new();
        if std::mem::take(&mut self.hits.may_have_trapped) || self.breakpoints.are_planted() {
            for (device, sm) in self.gpu().multiprocessors() {
                broken.extend(warps_of(
                    device,
                    sm,
                    asked(|mask| self.api().readBrokenWarps(device, sm, mask))?,
                ));
            }
        }
        Ok(broken)
    }

    pub(super) fn hits_turn(&mut self) -> Outcome<Turn> {
        if self.hits.standing.is_none() {
            self.hits.standing = Some(self.broken_warps()?);
            self.entry.iter_mut().for_each(|entry| entry.may_have_arrived = true);
        }
        if let Some(at) = self.find_entered()? {
            return Ok(Turn::Found(Finding::Entered(at)));
        }
        let Some(at) = self.hits.standing.as_ref().and_then(BTreeSet::first).copied() else {
            return Ok(Turn::Run);
        };
        let turn = match self.gpu().state(at)? {
            Some(state) => self.see_to(at, &state)?,
            None => None,
        };
        if let (None, Some(standing)) = (&turn, &mut self.hits.standing) {
            standing.remove(&at);
        }
        Ok(turn.unwrap_or(Turn::Again))
    }

    /// `None` once the warp can be resumed.
    fn see_to(&mut self, at: WarpAt, state: &WarpState) -> Outcome<Option<Turn>> {
        let site = site_of(at, state);
        if self.unreported_lanes(at, state) != 0 {
            return Ok(Some(Turn::Found(Finding::Hit(at))));
        } else if self.step.as_ref().is_some_and(|step| step.at == at && step.stops.contains(&site))
        {
            return Ok(None);
        } else if !self.is_trap(site) {
            // Most are at a breakpoint that was just deleted. One that traps there again has met
            // the program's own trap, or a breakpoint that a killed debugger has left.
            let place = (state.grid, state.block, site.1);
            if self.hits.strays.insert(at, place) != Some(place) {
                return Ok(None);
            }
            let _ = self.api().unsetBreakpoint(site.0, site.1);
            self.note(format!("warning: warps are led past a trap at {:#x}", site.1));
        } else if self.instruction(site)?.awaits_block()
            && let Some(turn) = self.gather_block(at, state)?
        {
            return Ok(Some(turn));
        }
        if self.single_step(at, site, ANY_LANE, step::NO_STEP_OVER_WARP_BARRIERS)?.is_none() {
            self.hits.impassable = Some(site);
            self.note("warning: a breakpoint on a barrier may miss some warps".into());
        }
        Ok(None)
    }
}
