//! Moves single warps while the rest of the device stays suspended.

use acctrace_helper::Outcome;

use super::{
    Engine, Finding, Turn,
    breakpoints::Site,
    hits::{ANY_LANE, site_of},
};
use crate::helper::{
    gpu::{INSTRUCTION_BYTES, WarpAt, WarpState},
    live::{
        ffi::codes::{error, step},
        gpu::{asked, warps_of},
        instructions::Instruction,
    },
};

impl Engine {
    /// The one that a breakpoint there has replaced. The breakpoint is left lifted.
    pub(super) fn instruction(&mut self, site @ (device, pc): Site) -> Outcome<Instruction> {
        self.plant(Some(site))?;
        let bytes = asked(|to: &mut [u8; INSTRUCTION_BYTES as usize]| {
            self.api().readCodeMemory(device, pc, to)
        });
        Ok(bytes.map_or(Instruction::UNKNOWN, Instruction::of))
    }

    /// Returns the warps that have run, or `None` if only the whole device can.
    pub(super) fn single_step(
        &mut self,
        at: WarpAt,
        site: Site,
        lane: u32,
        flags: u32,
    ) -> Outcome<Option<u64>> {
        self.plant(Some(site))?;
        let moved = asked(|moved| {
            self.api().singleStepWarp(at.device, at.sm, at.warp, lane, 1, flags, moved)
        });
        self.after_motion(at)?;
        match moved {
            Err(failure) if failure.code == error::WARP_RESUME_NOT_POSSIBLE => Ok(None),
            moved => Ok(Some(moved?)),
        }
    }

    /// Returns whether the engine would do so.
    pub(super) fn run_warps(&mut self, at: WarpAt, warps: u64, until: u64) -> Outcome<bool> {
        let result = self.api().resumeWarpsUntilPC60(at.device, at.sm, warps, until);
        self.after_motion(at).map(|()| result.is_ok())
    }

    fn after_motion(&mut self, at: WarpAt) -> Outcome<()> {
        self.gpu().forget();
        self.faults.are_checked = false;
        self.hits.follow(&self.inspector.gpu, at)
    }

    /// The other warps of its block.
    fn mates(&self, at: WarpAt, own: &WarpState) -> Outcome<Vec<(WarpAt, WarpState)>> {
        let mut mates = Vec::new();
        for other in
            warps_of(at.device, at.sm, self.gpu().valid_warps(at.device, at.sm)? & !(1 << at.warp))
        {
            let state =
                self.gpu().state(other)?.filter(|it| (it.grid, it.block) == (own.grid, own.block));
            mates.extend(state.map(|state| (other, state)));
        }
        Ok(mates)
    }

    /// A step over a barrier runs the rest of the block, so the other breakpoints at which that
    /// stands come first. If the barrier has one too, all must meet it before it is lifted.
    pub(super) fn gather_block(&mut self, at: WarpAt, own: &WarpState) -> Outcome<Option<Turn>> {
        let (site, mates) = (site_of(at, own), self.mates(at, own)?);
        if let Some((mate, _)) =
            mates.iter().find(|(mate, state)| self.unreported_lanes(*mate, state) != 0)
        {
            return Ok(Some(Turn::Found(Finding::Hit(*mate))));
        }
        let sites = |mates: &[(WarpAt, WarpState)]| {
            Vec::from_iter(
                mates.iter().map(|(mate, state)| (*mate, site_of(*mate, state), state.active)),
            )
        };
        let away = Vec::from_iter(sites(&mates).into_iter().filter(|(_, there, _)| *there != site));
        let must_meet =
            self.breakpoints.asked.contains_key(&site) && self.instruction(site)?.awaits_block();
        // One just behind the barrier may be waiting in it, and would never come round.
        let is_behind = |there: Site| must_meet && there.1 == site.1 + INSTRUCTION_BYTES;
        if let Some(&(mate, there, _)) =
            away.iter().find(|it| self.is_trap(it.1) || is_behind(it.1))
        {
            self.single_step(mate, there, ANY_LANE, step::NO_STEP_OVER_WARP_BARRIERS)?;
        } else if must_meet && !away.is_empty() {
            self.run_warps(at, away.iter().fold(0, |mask, it| mask | 1 << it.0.warp), site.1)?;
        }
        Ok((sites(&self.mates(at, own)?) != sites(&mates)).then_some(Turn::Again))
    }
}
