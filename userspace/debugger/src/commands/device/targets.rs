//! The two targets, and the choice of one.

use std::{rc::Rc, sync::Arc};

use acctrace_helper::{Kernel, Thread, Warp};
use acctrace_model::{backend::Backend, target::TargetError, text::counted};
use acctrace_symbols::{AddressSpace, Process};
use serde::Serialize;

use crate::{
    DeviceError,
    commands::{
        Answer, CommandError, Output, Session,
        parse::{MISUSED, nothing},
        view::View,
    },
    device::{Block, Device, DeviceTarget},
    run::DeviceRun,
};

const NO_HOST: &str = "only the device's core is open; give the host's core after it";

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TargetRow {
    pub name: &'static str,
    pub current: bool,
    pub backend: Option<&'static str>,
    pub mock: bool,
    pub state: String,
}

impl Session {
    pub fn is_on_device(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.device.is_some())
    }

    pub(in crate::commands) fn host_view(&self) -> Result<&View, TargetError> {
        let lack = || match self.is_saved {
            true => TargetError::Device(NO_HOST.into()),
            false => TargetError::Resumed,
        };
        if self.is_on_device() { &self.other_view } else { &self.view }.as_ref().ok_or_else(lack)
    }

    pub(super) fn device_view(&self) -> Option<&View> {
        if self.is_on_device() { &self.view } else { &self.other_view }.as_ref()
    }

    /// That of the launch, or else the one in use, or else the first that the process has loaded.
    pub(in crate::commands) fn device_backend(&self) -> Option<&'static Backend> {
        let (host, runner) = (self.host_view().ok()?, self.runner.as_ref()?);
        let launched = host.about.launch.as_ref().map(|(launch, _)| launch.backend);
        let in_use = runner.device.as_ref().map(|run| run.device.link.backend);
        let mappings = host.machine.space().mappings();
        self.apis.iter().map(|api| api.backend).find(|backend| match launched.or(in_use) {
            Some(name) => backend.name == name,
            None => mappings.iter().any(|each| each.executable && backend.owns(&each.path)),
        })
    }

    pub(in crate::commands) fn open_device(&mut self) -> Result<&mut DeviceRun, CommandError> {
        self.live_parts()?;
        let backend = self.device_backend().ok_or(DeviceError::NoRuntime)?;
        let launch = self.host_view()?.about.launch.clone().map(|(launch, _)| launch);
        Ok(self.live_parts()?.0.open_device(backend, launch.as_ref())?)
    }

    /// To look at: that of a core, or the live one, which is attached for this.
    pub(in crate::commands) fn device(&mut self) -> Result<&mut Device, CommandError> {
        if self.is_saved {
            return self.device_core.as_mut().ok_or(CommandError::NoDeviceCore);
        }
        Ok(&mut self.open_device()?.device)
    }

    pub(in crate::commands) fn has_kernels(&mut self) -> bool {
        let residents = self.device().ok().and_then(|device| device.residents().ok());
        residents.is_some_and(|residents| !residents.warps.is_empty())
    }

    /// Makes the device the current target, with the focus on that lane, or on one of its choice.
    pub(in crate::commands) fn show_device(
        &mut self,
        lane: Option<Thread>,
    ) -> Result<(), CommandError> {
        let device = self.device()?;
        let residents = device.residents()?;
        let is_faulted = |warp: &&Warp| {
            warp.groups.iter().any(|group| group.state == acctrace_helper::LaneState::Faulted)
        };
        let first = residents.warps.iter().find(is_faulted).or(residents.warps.first());
        let wanted = lane.map(|lane| (lane.kernel, lane.block));
        let block =
            wanted.or(first.map(|warp| (warp.kernel, warp.block))).and_then(|(id, index)| {
                let kernel: &Kernel = residents.kernels.iter().find(|kernel| kernel.id == id)?;
                let warps =
                    residents.warps.iter().filter(|it| (it.kernel, it.block) == (id, index));
                Some(Block { kernel: kernel.clone(), index, warps: warps.cloned().collect() })
            });
        let tid = block.as_ref().map_or(0, |block| match lane {
            Some(lane) => block.tid_of(lane.thread),
            None => block.leading_tid(),
        });
        let target = device.target(block);
        self.choose_device_view(target, tid);
        Ok(())
    }

    fn choose_device_view(&mut self, target: DeviceTarget, tid: u32) {
        let host = self.host_view().map(|host| (host.about.clone(), host.buffers.clone()));
        let (mut about, mut buffers) = host.unwrap_or_default();
        if let Some(block) = &target.block {
            let run = self.runner.as_ref().and_then(|runner| runner.device.as_ref());
            let entered = run.and_then(|run| run.entered.clone());
            about.launch =
                entered.filter(|each| each.1 == Some(block.kernel.id)).map(|each| each.0);
            buffers = None;
        }
        about.tid = tid;
        let target = Rc::new(target);
        let view = View { buffers, device: Some(target.clone()), ..View::sharing(target, about) };
        let earlier = self.view.replace(view).filter(|view| view.device.is_none());
        self.other_view = earlier.or(self.other_view.take());
        self.listed = None;
    }

    /// At a launch, a back end that cannot look into kernels still has their arguments.
    fn show_arguments_only(&mut self, refusal: CommandError) -> Result<String, CommandError> {
        let link = self.host_view()?.buffers.as_ref().map(|buffers| buffers.link.clone());
        let is_unable = matches!(
            refusal,
            CommandError::Device(DeviceError::Unable { .. } | DeviceError::Refused(_))
        );
        let Some(link) = link.filter(|_| is_unable) else { return Err(refusal) };
        let space = AddressSpace::of_device([], Arc::new(Process::own()));
        self.choose_device_view(DeviceTarget::new(link, Rc::default(), space.into(), None), 0);
        Ok(format!("there are only the launch's arguments and their memory: {refusal}"))
    }

    pub(in crate::commands) fn choose_target(&mut self, name: &str) -> Answer {
        let mut note = None;
        match name {
            "" => {}
            "host" | "device" if (name == "device") == self.is_on_device() => {}
            "device" if self.other_view.is_none() => {
                if let Err(refusal) = self.show_device(None) {
                    note = Some(self.show_arguments_only(refusal)?);
                }
            }
            "host" if self.other_view.is_none() => drop(self.host_view()?),
            "host" | "device" => self.swap_views(),
            _ => return Err(MISUSED),
        }
        self.current_place(note)
    }

    pub(in crate::commands) fn swap_views(&mut self) {
        std::mem::swap(&mut self.view, &mut self.other_view);
        self.listed = None;
    }

    pub(in crate::commands) fn current_place(&self, note: Option<String>) -> Answer {
        let view = self.view()?;
        let mut stack = view.stack().unwrap_or_default();
        let frame = stack.entries.drain(..).nth(view.frame).map(|entry| entry.frame);
        Output::Place {
            target: if view.device.is_some() { "device" } else { "host" },
            tid: view.tid,
            focus: view.device.as_ref().and_then(|device| device.focus(view.tid)).map(Box::new),
            source_line: frame.as_ref().and_then(|frame| view.machine.source_line(frame)),
            note: note.or(stack.incomplete.filter(|_| frame.is_none())),
            frame,
        }
        .into()
    }

    /// It starts no helper.
    pub(in crate::commands) fn info_targets(&mut self, rest: &str) -> Answer {
        nothing(rest)?;
        let (current, how) = (self.is_on_device(), if self.is_saved { "saved" } else { "stopped" });
        let host_row = |host: &View| {
            let threads = counted(host.machine.threads().len() as u64, "thread", "threads");
            let state =
                format!("process {} ({}), {threads}, {how}", host.about.pid, host.about.name);
            TargetRow { name: "host", current: !current, backend: None, mock: false, state }
        };
        let mut targets = Vec::from_iter(self.host_view().map(host_row));
        let focus = self.device_view().and_then(|view| view.device.as_ref()?.focus(view.tid));
        if let Some(device) = &self.device_core {
            let state = focus.map_or(how.into(), |focus| format!("saved in {}", focus.place()));
            let (backend, mock) = (Some(device.link.backend), device.link.is_mock());
            targets.push(TargetRow { name: "device", current, backend, mock, state });
        } else if let Some((backend, host)) = self.device_backend().zip(self.host_view().ok()) {
            let run = self.runner.as_ref().and_then(|runner| runner.device.as_ref());
            let link = run.map(|run| &run.device.link).or(host.buffers.as_ref().map(|it| &it.link));
            let state = match (link.and_then(|link| link.failure()), focus, run) {
                (Some(failure), ..) => failure.to_string(),
                (_, Some(focus), _) => format!("stopped in {}", focus.place()),
                (_, _, Some(run)) if run.device.is_suspended() => "stopped".into(),
                (_, _, Some(_)) => "attached; 'target device' stops it".into(),
                _ if host.about.launch.is_some() => {
                    "not attached; the launch is held, and 'enter' leads into it".into()
                }
                _ => "not attached; 'target device' attaches".into(),
            };
            let (backend, mock) = (Some(backend.name), link.is_some_and(|link| link.is_mock()));
            targets.push(TargetRow { name: "device", current, backend, mock, state });
        }
        Output::Targets { targets }.into()
    }
}
