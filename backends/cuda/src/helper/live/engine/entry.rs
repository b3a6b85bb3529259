//! Stops one launch at its first instruction. The engine announces it with its entry and its grid's
//! id, which needs no name, comes after lazy loading, and tells it from other launches of the kernel.

use std::time::{Duration, Instant};

use acctrace_helper::{Event, Outcome, Triple, linear};

use super::{Engine, breakpoints::Site, hits::site_of};
use crate::helper::{
    gpu::{WarpAt, lanes_of},
    live::{
        ffi::{
            codes::{grid, kernel, launch_notice},
            types::KernelReady,
        },
        gpu::asked,
    },
};

const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// For an announcement that comes after the call has returned.
const ANNOUNCEMENT_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub(in crate::helper::live) struct HeldLaunch {
    /// In the process's own PID namespace.
    pub(in crate::helper::live) tid: u32,
    pub(in crate::helper::live) grid: Option<Triple>,
}

pub(super) struct Entry {
    launch: HeldLaunch,
    announced: Option<(KernelReady, Site)>,
    returned_at: Option<Instant>,
    /// Some warp that has trapped may be one of its.
    pub(super) may_have_arrived: bool,
}

impl Entry {
    pub(super) fn site(&self) -> Option<Site> {
        self.announced.map(|(_, site)| site)
    }

    pub(super) fn look_period(&self) -> Option<Duration> {
        self.returned_at.map(|_| LOOK_PERIOD)
    }
}

impl Engine {
    pub(in crate::helper::live) fn enter(&mut self, launch: Option<HeldLaunch>) -> Outcome<()> {
        if self.entry.is_none() && launch.is_none() {
            return Ok(());
        }
        let was_listening = self.entry.take().is_some_and(|entry| entry.announced.is_none());
        self.finding = None;
        self.news.retain(|event| !matches!(event, Event::NotEntered { .. }));
        self.halt()?;
        if launch.is_some() != was_listening {
            let mode = if was_listening { launch_notice::DEFER } else { launch_notice::EVENT };
            self.api().setKernelLaunchNotificationMode(mode)?;
        }
        let entry =
            |launch| Entry { launch, announced: None, returned_at: None, may_have_arrived: false };
        self.entry = launch.map(entry);
        self.plant(None)
    }

    /// The driver may launch kernels of its own in the same call.
    pub(super) fn on_kernel_ready(&mut self, ready: KernelReady) -> Outcome<()> {
        let is_it = |entry: &Entry| {
            entry.announced.is_none()
                && (ready.tid, ready.origin) == (entry.launch.tid, kernel::ORIGIN_CPU)
                && ready.r#type != kernel::TYPE_SYSTEM
                && entry.launch.grid.is_none_or(|grid| grid == { ready.gridDim }.map(u64::from))
        };
        if !self.entry.as_ref().is_some_and(is_it) {
            return Ok(());
        }
        self.use_device(ready.dev);
        // Announcements slow every launch.
        self.api().setKernelLaunchNotificationMode(launch_notice::DEFER)?;
        let planted = self.site(ready.dev, ready.functionEntry).and_then(|site| {
            self.entry.iter_mut().for_each(|entry| entry.announced = Some((ready, site)));
            self.plant(None)
        });
        planted.or_else(|reason| self.give_up_entry(reason))
    }

    pub(in crate::helper::live) fn on_launch_returned(
        &mut self,
        failure: Option<String>,
    ) -> Outcome<()> {
        let Some(entry) = &mut self.entry else { return Ok(()) };
        entry.returned_at = Some(Instant::now());
        self.look_at.get_or_insert(Instant::now() + LOOK_PERIOD);
        failure.map_or(Ok(()), |failure| self.give_up_entry(failure))
    }

    fn give_up_entry(&mut self, reason: String) -> Outcome<()> {
        self.enter(None)?;
        self.news.push(Event::NotEntered { reason });
        Ok(())
    }

    pub(super) fn check_entry(&mut self) -> Outcome<()> {
        let Some(Entry { announced, returned_at: Some(returned_at), .. }) = self.entry else {
            return Ok(());
        };
        let has_ended = |ready: KernelReady| {
            asked(|it| self.api().getGridStatus(ready.dev, ready.gridId, it))
                .is_ok_and(|it| it == grid::TERMINATED)
        };
        match announced {
            Some((ready, _)) if has_ended(ready) => {
                self.give_up_entry("it ended without running".into())
            }
            None if returned_at.elapsed() > ANNOUNCEMENT_PATIENCE => self.give_up_entry(
                "the driver announced no kernel for it, as for one that goes into a graph; use \
                 'break KERNEL' on the device"
                    .into(),
            ),
            _ => Ok(()),
        }
    }

    /// The first of the launch's warps, among those that have trapped.
    pub(super) fn find_entered(&mut self) -> Outcome<Option<WarpAt>> {
        let Some(Entry { announced: Some((ready, site)), may_have_arrived: true, .. }) = self.entry
        else {
            return Ok(None);
        };
        let mut arrived = Vec::new();
        for &at in self.hits.standing.iter().flatten() {
            let Some(state) = self.gpu().state(at)? else { continue };
            if (state.grid, site_of(at, &state)) == (ready.gridId, site) {
                let thread =
                    lanes_of(state.valid).next().map(|lane| state.lanes[lane as usize].thread);
                let [grid, block] = [ready.gridDim, ready.blockDim].map(|size| size.map(u64::from));
                let thread = linear(thread.unwrap_or_default().map(u64::from), block);
                arrived.push((linear(state.block, grid), thread, at));
            }
        }
        self.entry.iter_mut().for_each(|entry| entry.may_have_arrived = !arrived.is_empty());
        Ok(arrived.into_iter().min().map(|(_, _, at)| at))
    }
}
