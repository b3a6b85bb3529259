//! Keeps the device's traps in line with the breakpoints.

use acctrace_helper::{self as helper, Thread, Triple};

use crate::{
    DeviceError,
    run::{Kind, Runner},
};

/// Marks a breakpoint as the device's, and says which lanes it stops.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LaneFilter {
    pub(crate) block: Option<Triple>,
    pub(crate) thread: Option<Triple>,
    /// The lane whose address a watchpoint has.
    pub(crate) owner: Option<Thread>,
}

impl LaneFilter {
    pub(crate) fn admits(&self, lane: Thread) -> bool {
        self.block.is_none_or(|block| block == lane.block)
            && self.thread.is_none_or(|thread| thread == lane.thread)
    }
}

impl Runner {
    /// Finds the breakpoints in new code.
    pub(super) fn read_device_code(&mut self) -> Result<(), DeviceError> {
        let Some(device) = self.device.as_mut().map(|run| &mut run.device) else { return Ok(()) };
        if device.code.refresh(&device.link)? {
            let space = device.code.space.clone();
            self.search_for_breakpoints(&space, true);
        }
        Ok(())
    }

    /// A compiler in the process may have a handler that works once. Of two threads that fault
    /// together, both would pass as handled, and the second would kill the process unseen.
    pub(in crate::run) fn report_device_faults(&mut self) {
        let devices = self.device.iter().map(|run| &run.device);
        let on_host = devices.filter(|device| device.hardware.architecture == "x86_64");
        let mappings = on_host.flat_map(|device| device.code.space.mappings());
        let code = Vec::from_iter(mappings.filter(|it| it.executable).map(|it| it.range.clone()));
        if (self.planted.is_some() || code.is_empty()) && code != self.device_code {
            self.device_code.clone_from(&code);
            self.remote.warden.report_faults(self.pid, code);
        }
    }

    pub(crate) fn set_device_traps(&mut self) -> Result<(), DeviceError> {
        let Some(run) = &mut self.device else { return Ok(()) };
        let mut traps = helper::Traps::default();
        for breakpoint in self.breakpoints.enabled() {
            let Some(LaneFilter { block, thread, owner }) = breakpoint.lanes else { continue };
            match &breakpoint.kind {
                Kind::Code(places) => {
                    traps.breakpoints.extend(places.addresses().map(|address| helper::Breakpoint {
                        address,
                        block,
                        thread,
                    }))
                }
                Kind::Watch(watchpoint) => {
                    traps.watches.extend(watchpoint.watches.iter().map(|each| helper::Watch {
                        address: each.address,
                        bytes: each.bytes.into(),
                        reads: each.reads,
                        owner,
                    }))
                }
                Kind::Launch(..) => {}
            }
        }
        traps.breakpoints.sort_by_key(|each| each.address);
        run.device.set_traps(traps)
    }
}
