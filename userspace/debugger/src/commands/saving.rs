//! `snapshot`: the part that needs the process held is apart from the part that takes long.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use acctrace_saved::{About, Capture, Destination, Pending, write_core, write_snapshot};
use acctrace_symbols::{AddressSpace, Machine as _};
use serde::Serialize;

use super::{Answer, CommandError, Output, Session, parse::MISUSED, view::View};

/// Files that are known to be writable. Nothing is in their place yet.
pub struct Destinations {
    snapshot: Destination,
    core: Option<Destination>,
}

impl Destinations {
    /// With no path, the name has the pid and the time. The core's is that with `.core` added.
    pub fn prepare(path: Option<&Path>, with_core: bool, pid: u32) -> Result<Self, CommandError> {
        let path = path.map_or_else(|| unused_name(pid, "snapshot"), Path::to_owned);
        let core = with_core.then(|| Destination::prepare(&path.with_added_extension("core")));
        Ok(Self { snapshot: Destination::prepare(&path)?, core: core.transpose()? })
    }
}

pub(super) fn unused_name(pid: u32, extension: &str) -> PathBuf {
    let time =
        humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
    let name = |number| PathBuf::from(format!("acctrace-{pid}-{time}{number}.{extension}"));
    let numbers = [String::new()].into_iter().chain((2..).map(|number: u32| format!("-{number}")));
    numbers.map(name).find(|path| !path.exists()).unwrap_or_default()
}

/// Whether the option comes before or after the path, and the path if there is one.
pub(super) fn option_and_path<'a>(
    arguments: &'a str,
    option: &str,
) -> Result<(bool, Option<&'a Path>), CommandError> {
    let before = arguments.strip_prefix(option).filter(|it| it.is_empty() || it.starts_with(' '));
    let without = before.or_else(|| arguments.strip_suffix(option)?.strip_suffix(' '));
    let path = without.unwrap_or(arguments).trim();
    let path = path.strip_prefix("-o ").unwrap_or(path).trim().trim_matches(['"', '\'']);
    if path.starts_with('-') {
        return Err(MISUSED);
    }
    Ok((without.is_some(), (!path.is_empty()).then(|| Path::new(path))))
}

/// All that was needed of the process.
pub struct Saving {
    capture: Capture,
    about: About,
    destination: Destination,
    core: Option<Result<Pending, CommandError>>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct SavedFile {
    pub path: String,
    pub bytes: u64,
}

impl Saving {
    pub fn space(&self) -> &AddressSpace {
        self.capture.space()
    }

    /// Reads debug information, and waits for the disk. A core that fails does not cost the snapshot.
    pub fn finish(self) -> Result<Output, CommandError> {
        let file = |written: &acctrace_saved::Written| SavedFile {
            path: written.path.display().to_string(),
            bytes: written.bytes,
        };
        let core = self.core.map(|pending| Ok::<_, CommandError>(pending?.commit()?)).transpose();
        let written = write_snapshot(&self.capture, &self.about, self.destination)?;
        let snapshot = file(&written);
        let core =
            core.map_err(|error| CommandError::CoreOnly(snapshot.path.clone(), error.into()))?;
        Ok(Output::Saved { snapshot, core: core.as_ref().map(file), threads: written.threads })
    }
}

impl View {
    /// The current one first.
    pub(super) fn threads_to_copy(&self, all: bool) -> Vec<u32> {
        let others =
            all.then(|| self.machine.threads()).into_iter().flatten().map(|thread| thread.tid);
        [self.tid].into_iter().chain(others.filter(|tid| *tid != self.tid)).collect()
    }
}

impl Session {
    /// `progress` hears how many bytes of the core are written, and of how many.
    pub fn save(
        &mut self,
        to: Destinations,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Saving, CommandError> {
        let (runner, view) =
            (self.runner.as_ref().ok_or(CommandError::NotLive)?, self.host_view()?);
        let capture = Capture::take(&*view.machine, &view.threads_to_copy(true), &runner.modules)?;
        let keep_going = |done, total| {
            progress(done, total);
            true
        };
        let core =
            to.core.map(|core| Ok(write_core(&*view.machine, &view.about, core, &keep_going)?));
        Ok(Saving { capture, about: view.about.clone(), destination: to.snapshot, core })
    }

    pub(super) fn take_snapshot(&mut self, arguments: &str) -> Result<Saving, CommandError> {
        if self.is_saved {
            return Err(CommandError::AlreadySaved);
        }
        let pid = self.live_parts()?.1.about.pid;
        let (with_core, path) = option_and_path(arguments, "--core")?;
        if self.is_on_device() {
            self.live_parts()?
                .0
                .notes
                .push("a snapshot has the host, and not the device; see 'help device-core'".into());
        }
        self.save(Destinations::prepare(path, with_core, pid)?, &|_, _| {})
    }

    pub(super) fn snapshot(&mut self, arguments: &str) -> Answer {
        let taken = self.savings.pop_front().unwrap_or_else(|| self.take_snapshot(arguments));
        taken?.finish()?.into()
    }
}
