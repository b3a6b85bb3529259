//! Exceptions. One is reported for each kernel, since a bad access is usually made by many warps.

use acctrace_helper::{Outcome, Triple};

use super::{Engine, Finding};
use crate::helper::{
    gpu::{WarpAt, lanes_of},
    live::{ffi::codes::limit, gpu::warps_of},
};

/// So often the same warp may suspend the device again with a fault that has been reported.
const MAX_REPEATS: u32 = 16;

#[derive(Default)]
pub(super) struct Faults {
    pub(super) are_checked: bool,
    /// The devices that an event has named.
    pub(super) announced: u64,
    /// Each with its device, and its grid where that is known.
    reported: Vec<(u32, Option<u64>)>,
    repeated: Option<((WarpAt, u64, Triple), u32)>,
}

impl Faults {
    /// The context does not outlive one.
    pub(super) fn are_fatal(&self) -> bool {
        !self.reported.is_empty()
    }

    pub(super) fn mark(&mut self, device: u32, grid: Option<u64>) {
        self.reported.push((device, grid));
    }

    pub(super) fn forget(&mut self, device: u32) {
        self.reported.retain(|(each, _)| *each != device);
    }

    pub(super) fn will_not_end(&self) -> bool {
        self.repeated.is_some_and(|(_, times)| times > MAX_REPEATS)
    }
}

impl Engine {
    pub(super) fn find_fault(&mut self) -> Outcome<Option<Finding>> {
        if self.faults.are_checked {
            return Ok(None);
        }
        for device in self.gpu().in_use.clone() {
            if let Some(at) = self.fault_on(device)? {
                return Ok(Some(Finding::Fault(at)));
            }
        }
        (self.faults.are_checked, self.faults.announced) = (true, 0);
        Ok(None)
    }

    fn fault_on(&mut self, device: u32) -> Outcome<Option<WarpAt>> {
        let count = self.gpu().devices.get(device as usize).map_or(0, |it| it.multiprocessors);
        let mut words = [0; limit::SMS as usize / 64];
        self.api().readDeviceExceptionState(device, &mut words[..count.div_ceil(64) as usize])?;
        let is_announced = self.faults.announced.checked_shr(device).unwrap_or(0) & 1 != 0;
        let is_anywhere = is_announced && words.iter().all(|word| *word == 0);
        let sms = Vec::from_iter(
            (0..count).filter(|sm| is_anywhere || words[*sm as usize / 64] >> (sm % 64) & 1 != 0),
        );
        let mut faulted = Vec::new();
        for &sm in &sms {
            for at in warps_of(device, sm, self.gpu().valid_warps(device, sm)?) {
                let Some(state) = self.gpu().state(at)? else { continue };
                if lanes_of(state.valid).any(|lane| state.lanes[lane as usize].exception != 0) {
                    faulted.push((state.error_pc.is_none(), (at, state.grid, state.block)));
                }
            }
        }
        // A fault of the whole device marks every warp, and the culprit has an address too.
        faulted.sort();
        let is_new = |grid| !self.faults.reported.contains(&(device, Some(grid)));
        if let Some((_, (at, ..))) = faulted.iter().find(|(_, (_, grid, _))| is_new(*grid)) {
            return Ok(Some(*at));
        } else if let Some(&(_, warp)) = faulted.first().filter(|_| is_announced) {
            let earlier = self.faults.repeated.filter(|(earlier, _)| *earlier == warp);
            self.faults.repeated = Some((warp, earlier.map_or(1, |(_, times)| times + 1)));
        } else if !sms.is_empty() && self.faults.reported.iter().all(|(each, _)| *each != device) {
            self.report_fault_without_warp(device, &sms);
        }
        Ok(None)
    }

    /// A warp does not wait for its stores, and may be gone before one of them fails.
    fn report_fault_without_warp(&mut self, device: u32, sms: &[u32]) {
        let exception = sms.iter().find_map(|&sm| {
            let (mut code, mut pc, mut has_pc) = (0, 0, 0);
            self.api().readSmException(device, sm, &mut code, &mut pc, &mut has_pc).ok()?;
            (code != 0).then_some((code, (has_pc != 0).then_some(pc)))
        });
        let (code, pc) = exception.unwrap_or((u32::MAX, None));
        self.faults.mark(device, None);
        let what = self.inspector.exception(device, code, pc);
        self.note(format!("device {device} has faulted in a warp that has already exited: {what}"));
    }
}
