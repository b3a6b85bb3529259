//! A device's core file: opened as the device target, or written from a live one.

use std::{fs::File, io::Read as _, path::Path, process::Command, sync::Arc};

use acctrace_helper::{Cause, Process, Request, Stop};
use acctrace_model::text::Safe;
use acctrace_saved::{Destination, Opened};
use acctrace_symbols::Files;

use crate::{
    DeviceError, HaltCause,
    commands::{
        Answer, CommandError, Output, Session,
        saving::{SavedFile, option_and_path, unused_name},
    },
    device::{Block, Device, check_kernel, check_warp, tid_in},
};

const COPIED_BYTES: u64 = 1 << 20;

impl Session {
    /// With no host, only `open_device_core` makes it useful.
    pub fn of_files(host: Option<Opened>) -> Self {
        host.map_or_else(|| Self { is_saved: true, ..Self::default() }, Self::saved)
    }

    /// Makes a core the device target, and chooses that if a kernel is in it or there is no host.
    /// `helper` starts the back end's helper, and `files` has the sources. Returns why the lane in
    /// focus stands where it does.
    pub fn open_device_core(
        &mut self,
        backend: &'static str,
        helper: (Command, Process),
        files: Arc<dyn Files>,
    ) -> Result<HaltCause, CommandError> {
        let host = self.view.as_ref().map(|view| view.machine.clone());
        let device = self.device_core.insert(Device::of_core(backend, helper, host, files)?);
        let stop: Option<Stop> = device.link.request(&Request::LastStop)?;
        match stop.as_ref().and_then(|stop| Some((stop, stop.lanes.lanes().next()?))) {
            Some((Stop { kernel, warp, .. }, lane)) => {
                check_kernel(kernel).and(check_warp(warp))?;
                let block = Block { kernel: kernel.clone(), index: warp.block, warps: Vec::new() };
                self.show_device(Some(block.thread(tid_in(warp, lane % (1 << 16)))))?;
            }
            // The lanes of a fault may have exited.
            None if stop.is_some() || self.view.is_none() || self.has_kernels() => {
                self.show_device(None)?
            }
            None => {}
        }
        Ok(match stop.map(|stop| stop.cause) {
            Some(Cause::Fault { description, address }) => HaltCause::fault(description, address),
            _ => HaltCause::Attach,
        })
    }

    pub(in crate::commands) fn save_device_core(&mut self, arguments: &str) -> Answer {
        if self.is_saved {
            return Err(CommandError::AlreadySaved);
        }
        let ((is_small, path), host) = (option_and_path(arguments, "--small")?, self.host_view()?);
        let files = host.machine.space().files().clone();
        let path = path.map_or_else(|| unused_name(host.about.pid, "gpucore"), Path::to_owned);
        let destination = Destination::prepare(&path)?;
        destination.give_to_invoking_user();
        let device = self.device()?;
        device.link.require("save", "write a core of its device")?;
        device.suspend()?;
        let theirs: String = device.link.request(&Request::SaveCore { with_memory: !is_small })?;
        let unreadable = |error: std::io::Error| {
            DeviceError::Refused(format!("cannot read the core at {}: {error}", Safe(&theirs)))
        };
        let file = files.open_path(Path::new(&theirs)).map_err(unreadable)?;
        let bytes = file.metadata().map_err(unreadable)?.len();
        destination.check_room(bytes)?;
        for offset in (0..bytes).step_by(COPIED_BYTES as usize) {
            destination.write_at(offset, &next_part(&file).map_err(unreadable)?)?;
        }
        let path = destination.finish(bytes, 0)?.commit()?.path.display().to_string();
        Output::DeviceCore { device_core: SavedFile { path, bytes } }.into()
    }
}

fn next_part(file: &File) -> std::io::Result<Vec<u8>> {
    let mut part = Vec::new();
    file.take(COPIED_BYTES).read_to_end(&mut part).map(|_| part)
}
