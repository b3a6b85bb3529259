//! A device whose helper has attached to it.

use std::{process::Command, rc::Rc, sync::Arc};

use acctrace_helper::{Connection, Hardware, Launch, Process, Request, Residents, Resume, Traps};
use acctrace_symbols::{Files, Machine};

use super::{Block, DeviceError, DeviceTarget, Link, code::Code, services::Services};

#[derive(Clone)]
enum State {
    Running,
    /// It has reported something, and waits for `resume`.
    Paused,
    Suspended(Option<Rc<Residents>>),
}

pub(crate) struct Device {
    pub(crate) link: Rc<Link>,
    pub(crate) hardware: Rc<Hardware>,
    pub(crate) code: Code,
    pub(crate) can_run: bool,
    state: State,
    traps: Traps,
}

impl Device {
    pub(crate) fn attach(
        link: Rc<Link>,
        launch: Option<Launch>,
        files: Arc<dyn Files>,
    ) -> Result<Self, DeviceError> {
        link.require("inspect", "look into kernels")?;
        link.has_attached.set(true);
        Ok(Self {
            hardware: Rc::new(link.request(&Request::Attach { launch })?),
            can_run: link.greeting()?.can("control"),
            link,
            code: Code::none(files),
            state: State::Paused,
            traps: Traps::default(),
        })
    }

    /// Comes before `attach`, where the runtime is about to be initialised.
    pub(crate) fn prepare(link: &Link) -> Result<(), DeviceError> {
        link.require("lifecycle", "be attached from the start")?;
        link.has_attached.set(true);
        link.request(&Request::Prepare)
    }

    /// `command` starts the back end's helper, and `core` names the file for it.
    pub(crate) fn of_core(
        backend: &'static str,
        (command, core): (Command, Process),
        host: Option<Rc<dyn Machine>>,
        files: Arc<dyn Files>,
    ) -> Result<Self, DeviceError> {
        let connect = || Connection::start(command, Some(core), crossbeam_channel::bounded(1).0);
        let link = Rc::new(Link::new(backend, Box::new(connect), Services::without_process(host)));
        let mut device = Self::attach(link, None, files)?;
        device.code.refresh(&device.link)?;
        Ok(device)
    }

    /// At a later stop, when there may be new devices and threads.
    pub(crate) fn attach_again(&mut self, launch: Option<Launch>) -> Result<(), DeviceError> {
        self.hardware = Rc::new(self.link.request(&Request::Attach { launch })?);
        self.pause();
        Ok(())
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.state, State::Running)
    }

    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.state, State::Suspended(_))
    }

    pub(crate) fn pause(&mut self) {
        if self.is_running() {
            self.state = State::Paused;
        }
    }

    pub(crate) fn suspend(&mut self) -> Result<(), DeviceError> {
        if !self.is_suspended() {
            self.control(&Request::Suspend)?;
            self.state = State::Suspended(None);
        }
        Ok(())
    }

    pub(crate) fn resume(&mut self, how: Resume) -> Result<(), DeviceError> {
        self.control(&Request::Resume(how))?;
        self.state = State::Running;
        Ok(())
    }

    pub(crate) fn set_traps(&mut self, traps: Traps) -> Result<(), DeviceError> {
        if traps != self.traps {
            self.link.require("control", "stop kernels")?;
            self.link.request::<()>(&Request::SetTraps(traps.clone()))?;
            self.traps = traps;
        }
        Ok(())
    }

    fn control(&self, request: &Request) -> Result<(), DeviceError> {
        if self.can_run { self.link.request(request) } else { Ok(()) }
    }

    /// In the order of kernels, blocks and threads.
    pub(crate) fn residents(&mut self) -> Result<Rc<Residents>, DeviceError> {
        self.suspend()?;
        if let State::Suspended(Some(residents)) = &self.state {
            return Ok(residents.clone());
        }
        let mut residents: Residents = self.link.request(&Request::Residents)?;
        residents.kernels.iter().try_for_each(super::check_kernel)?;
        residents.warps.iter().try_for_each(super::check_warp)?;
        residents.kernels.sort_by_key(|kernel| kernel.id);
        residents.warps.sort_by_key(|warp| {
            (warp.kernel, warp.block[2], warp.block[1], warp.block[0], warp.first_thread)
        });
        let residents = Rc::new(residents);
        self.state = State::Suspended(Some(residents.clone()));
        Ok(residents)
    }

    pub(crate) fn target(&self, block: Option<Block>) -> DeviceTarget {
        DeviceTarget::new(self.link.clone(), self.hardware.clone(), self.code.space.clone(), block)
    }
}
