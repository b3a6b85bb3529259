//! The back ends of the process of the latest stop.

use std::{process::Command, rc::Rc, sync::Arc};

use acctrace_helper::{Hardware, Request};
use acctrace_model::backend::Backend;
use acctrace_symbols::{AddressSpace, Mapping, ModuleCache, Process};
use crossbeam_channel::{Receiver, Sender};

use super::{DeviceError, Link, services::Services};
use crate::{StoppedProcess, Warden};

/// Gives the command that starts a back end's helper for a process, or the reason why there is none.
pub type StartHelper = Rc<dyn Fn(&str, u32) -> Result<Command, String>>;

/// A stop, as helpers may see it.
#[derive(Clone)]
pub(super) struct HostStop {
    pub(super) process: Arc<StoppedProcess>,
    pub(super) space: Arc<AddressSpace>,
    /// Its thread stands at a launch.
    pub(super) is_at_launch: bool,
}

/// What a helper was started for. An exec, a reload or a change of user may go unreported.
struct Identity {
    backend: &'static Backend,
    runtime: Mapping,
    credentials: [Option<String>; 4],
}

fn credentials(process: &StoppedProcess) -> [Option<String>; 4] {
    let status = Process(process.tid()).status().ok();
    ["Uid", "Gid", "Groups", "CapPrm"].map(|name| Some(status.as_ref()?.field(name)?.into()))
}

pub(crate) struct Links {
    pub(crate) start: StartHelper,
    /// Has a message when a helper wants to be polled.
    pub(crate) woken: Receiver<()>,
    wake: Sender<()>,
    all: Vec<(Rc<Link>, Identity)>,
    stop: Option<HostStop>,
    /// What helpers that have died left behind, until a stop lets another clear it up.
    legacies: Vec<(&'static Backend, String)>,
    /// Those of helpers that have ended.
    notes: Vec<String>,
    warden: Warden,
    modules: ModuleCache,
}

impl Links {
    pub(crate) fn new(warden: Warden, modules: ModuleCache) -> Self {
        let (wake, woken) = crossbeam_channel::bounded(1);
        let start = Rc::new(|_: &str, _| Err("this session has no helpers".into()));
        let (all, stop, legacies, notes) = Default::default();
        Self { start, woken, wake, all, stop, legacies, notes, warden, modules }
    }

    fn links(&self) -> impl Iterator<Item = &Rc<Link>> {
        self.all.iter().map(|(link, _)| link)
    }

    /// A helper that has failed gets another chance at each stop.
    pub(crate) fn on_stop(
        &mut self,
        process: &Arc<StoppedProcess>,
        space: &Arc<AddressSpace>,
        is_at_launch: bool,
    ) {
        let stop = HostStop { process: process.clone(), space: space.clone(), is_at_launch };
        self.all.retain(|(link, identity)| {
            if space.mapping_at(identity.runtime.range.start) != Some(&identity.runtime)
                || credentials(process) != identity.credentials
            {
                link.abandon("the process has changed its runtime or its user");
            }
            self.legacies.extend(link.take_legacy().map(|legacy| (identity.backend, legacy)));
            link.failure().is_none()
        });
        self.links().for_each(|link| link.services.borrow_mut().on_stop(stop.clone()));
        self.stop = Some(stop);
        self.clear_up();
    }

    fn clear_up(&mut self) {
        while let Some((backend, legacy)) = self.stop.as_ref().and_then(|_| self.legacies.pop()) {
            let Ok((heir, _)) = self.link_to(backend, Some(legacy)) else { continue };
            heir.has_attached.set(true);
            if let Err(error) = heir.request::<Hardware>(&Request::Attach { launch: None }) {
                self.notes.push(format!("warning: the device may stay stopped: {error}"));
            }
            heir.leave();
            heir.close();
        }
    }

    pub(crate) fn release_buffers(&self) {
        self.links().for_each(|link| link.release_buffers());
    }

    pub(crate) fn on_resume(&mut self) {
        self.stop = None;
        self.links().for_each(|link| link.services.borrow_mut().on_resume());
    }

    /// Has the session poll, once it has seen to what else is waiting.
    pub(crate) fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    pub(crate) fn stopped_process(&self) -> Option<Arc<StoppedProcess>> {
        self.stop.as_ref().map(|stop| stop.process.clone())
    }

    /// Ends its helper. The next to ask gets a new one.
    pub(crate) fn close(&mut self, link: &Rc<Link>) {
        let closed = self.all.extract_if(.., |(each, _)| Rc::ptr_eq(each, link)).next();
        link.leave();
        self.legacies.extend(closed.map(|(_, identity)| identity.backend).zip(link.take_legacy()));
        link.close();
        self.notes.extend(link.take_notes());
        self.clear_up();
    }

    /// Ends the helpers.
    pub(crate) fn clear(&mut self) {
        Vec::from_iter(self.links().cloned()).iter().for_each(|link| self.close(link));
    }

    /// Whether a helper has had code run in the process at this stop.
    pub(crate) fn have_borrowed(&self) -> bool {
        self.links().any(|link| link.services.borrow().loan.was_opened)
    }

    pub(crate) fn must_leave(&self) -> bool {
        self.links().any(|link| link.must_leave())
    }

    pub(crate) fn take_notes(&mut self) -> Vec<String> {
        let ended = std::mem::take(&mut self.notes);
        ended.into_iter().chain(self.links().flat_map(|link| link.take_notes())).collect()
    }

    /// This starts no helper yet.
    pub(crate) fn to(&mut self, backend: &'static Backend) -> Result<Rc<Link>, DeviceError> {
        if let Some(link) = self.links().find(|link| link.backend == backend.name) {
            return Ok(link.clone());
        }
        let (link, identity) = self.link_to(backend, None)?;
        let link = Rc::new(link);
        self.all.push((link.clone(), identity));
        Ok(link)
    }

    fn link_to(
        &self,
        backend: &'static Backend,
        legacy: Option<String>,
    ) -> Result<(Link, Identity), DeviceError> {
        let stop = self.stop.clone().ok_or(DeviceError::NoRuntime)?;
        let code = || stop.space.mappings().iter().filter(|each| each.executable);
        // A runtime that is known by its SONAME is where the launching thread stands.
        let called = || {
            let registers = stop.process.registers(stop.process.tid()).ok()?;
            stop.space.mapping_at(registers.rip).filter(|_| stop.is_at_launch)
        };
        let runtime = called().or_else(|| code().find(|each| backend.owns(&each.path)));
        let runtime = runtime.ok_or(DeviceError::NoRuntime)?;
        let identity =
            Identity { backend, runtime: runtime.clone(), credentials: credentials(&stop.process) };
        let pid = stop.process.pid();
        let own_pid = || {
            let status = Process(pid).status().ok()?;
            status.field("NStgid")?.split_whitespace().last()?.parse().ok()
        };
        let process = acctrace_helper::Process {
            pid: own_pid().unwrap_or(pid),
            runtime: runtime.path.to_string_lossy().into(),
            runtime_address: runtime.range.start,
            legacy,
            ..Default::default()
        };
        let (start, wake) = (self.start.clone(), self.wake.clone());
        let connect = move || {
            let command = start(backend.name, pid).map_err(acctrace_helper::HelperError::Start)?;
            acctrace_helper::Connection::start(command, Some(process), wake)
        };
        let services = Services::new(stop, self.warden.clone(), self.modules.clone());
        Ok((Link::new(backend.name, Box::new(connect), services), identity))
    }
}
