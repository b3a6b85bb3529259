//! Attaching to a device from the start, before the program initialises its runtime.

use std::sync::Arc;

use acctrace_model::backend::Backend;
use acctrace_symbols::Module;

use crate::{
    StoppedProcess,
    device::Device,
    run::{HaltCause, Runner},
};

/// A back end, and the function with which a program initialises its runtime.
pub type RuntimeStart = (&'static Backend, &'static str);

#[derive(Default)]
pub(in crate::run) struct Starts {
    awaited: Vec<RuntimeStart>,
    /// The stop that is under way is for this one, and is not shown.
    reached: Option<&'static Backend>,
    /// The user has seen no stop yet, so a launch of any process may bring the first.
    pub(in crate::run) is_unseen: bool,
}

impl Starts {
    pub(in crate::run) fn are_awaited(&self) -> bool {
        !self.awaited.is_empty()
    }
}

impl Runner {
    /// The process is yet to execute its program.
    pub(crate) fn await_starts(&mut self, pid: u32, awaited: Vec<RuntimeStart>) {
        (self.pid, self.starts) = (pid, Starts { awaited, reached: None, is_unseen: true });
        if let Err(error) = self.plant_host() {
            self.starts = Starts::default();
            self.notes.push(format!("warning: the device will be attached late: {error}"));
        }
    }

    pub(in crate::run) fn start_addresses(&self) -> Vec<(u64, &'static Backend)> {
        let Some(space) = self.space.as_ref().filter(|_| self.starts.are_awaited()) else {
            return Vec::new();
        };
        let code = space.mappings().iter().filter(|each| each.executable);
        let entry = |module: Module, name| {
            Some(module.elf().exports(name).first()?.address.wrapping_add(module.bias))
        };
        let in_mapping = |mapping: &acctrace_symbols::Mapping| {
            let (backend, name) = self.starts.awaited.iter().find(|it| it.0.owns(&mapping.path))?;
            Some((entry(space.module_at(mapping.range.start)?, name)?, *backend))
        };
        code.filter_map(in_mapping).collect()
    }

    /// Returns whether the thread stands at one, and is being stopped for it.
    pub(in crate::run) fn halts_at_start(&mut self, tid: u32, pc: u64) -> bool {
        let reached = self.start_addresses().into_iter().find(|(address, _)| *address == pc);
        let Some((_, backend)) = reached else { return false };
        (self.starts.awaited, self.starts.reached) = (Vec::new(), Some(backend));
        self.halt(tid, HaltCause::Attach.into());
        true
    }

    /// Returns whether the stop was for a start. A failure leaves the program as it would be without
    /// acctrace, and the late attach to be tried.
    pub(crate) fn serve_start(&mut self, process: &Arc<StoppedProcess>) -> bool {
        let Some(backend) = self.starts.reached else { return false };
        let link = self.enter(process.clone(), None, false).map(|_| self.links.to(backend));
        self.starts.is_unseen = true;
        if let Some(Ok(link)) = link
            && let Err(error) =
                Device::prepare(&link).and_then(|()| self.attach_device(backend, None))
        {
            self.links.close(&link);
            self.notes.push(format!("warning: the device is not attached from the start: {error}"));
        }
        true
    }
}
