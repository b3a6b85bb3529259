//! Attaches amd-dbgapi to the process, or says why that cannot be done.

use std::{
    fs::OpenOptions,
    io::ErrorKind,
    os::unix::fs::FileExt as _,
    path::{Path, PathBuf},
};

use acctrace_helper::{Event, Given, Host, Outcome, Process};
use nix::errno::Errno;

use super::{Live, Run, leaving::Legacy, notifier::Notifier};
use crate::helper::{
    driver::DEVICE as DRIVER,
    ffi::{Library, Memory, Subject, abi::*, take_refusal, take_warning},
    gpu::Gpu,
};

/// The driver lets a debugger reach the GPU's memory through the process's own.
struct ProcessMemory;

impl Memory for ProcessMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let file = Given::get().memory.as_ref();
        file.and_then(|file| file.read_at(buffer, address).ok()).unwrap_or(0)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> usize {
        let file = Given::get().memory.as_ref();
        file.and_then(|file| file.write_at(bytes, address).ok()).unwrap_or(0)
    }
}

/// Without the driver, the library attaches all the same, and lists no GPU.
fn why_no_gpu(warning: Option<String>) -> String {
    match OpenOptions::new().read(true).write(true).open(DRIVER) {
        Err(error) if error.kind() == ErrorKind::NotFound => format!(
            "the process has no {DRIVER}, so it has no AMD GPU; load the amdgpu driver, or give \
             its container '--device {DRIVER} --device /dev/dri'"
        ),
        Err(error) => format!(
            "the process's user cannot open {DRIVER}: {error}; add the user to the group 'render'"
        ),
        Ok(_) => format!(
            "amd-dbgapi can debug none of the GPUs{}; see which GPUs and firmware its ROCm supports",
            warning.map(|text| format!(" ({text})")).unwrap_or_default()
        ),
    }
}

fn why_refused(error: Errno) -> String {
    let reason = match error {
        Errno::EALREADY => "another debugger has the GPU; end that one, or unset HSA_TOOLS_LIB",
        Errno::EBUSY => {
            "this GPU cannot be debugged in a process that launches cooperative kernels"
        }
        Errno::ENODEV => "a GPU of the process is too old; hide it from the process's container",
        Errno::ENOENT | Errno::EACCES => {
            "acctrace itself cannot open it; use sudo, and give acctrace's container that device"
        }
        Errno::EPERM => "acctrace cannot trace the main thread; end the tool that does",
        _ => "see the kernel's log",
    };
    format!("{DRIVER} refuses debugging ({}): {reason}", error.desc())
}

impl Live {
    pub(super) fn attach(host: &Host, process: &Process) -> Outcome<Self> {
        let legacy = process.legacy.as_deref().map(Legacy::parse).transpose()?;
        legacy.iter().for_each(|legacy| legacy.take_traps_out(&ProcessMemory));
        let library = Library::find(Path::new(&process.runtime).parent().map(PathBuf::from))?;
        let attached = library.attach(Subject::Pid(process.pid), Box::new(ProcessMemory));
        let session = attached.map_err(|failure| match take_refusal() {
            Some(error) => why_refused(error),
            None if failure.code == STATUS_ERROR_RESTRICTION => {
                format!("{}; it needs the driver of Linux 6.5 or ROCm 5.7", String::from(failure))
            }
            None => failure.into(),
        })?;
        let (warning, notifier) = (take_warning(), session.notifier());
        let mut gpu = Gpu::new(session, None)?.ok_or_else(|| why_no_gpu(warning.clone()))?;
        gpu.is_live = true;
        let notifier = notifier.and_then(|pipe| Notifier::start(pipe, host.waker()));
        let notifier = notifier.inspect_err(|_| drop(gpu.session.detach()))?;
        let mut live = Self { host: host.clone(), gpu, notifier, run: Run::default() };
        match live.batch(|live| live.begin(legacy, warning)) {
            Ok(()) => Ok(live),
            Err(reason) => live.detach().and(Err(reason)),
        }
    }

    fn begin(&mut self, legacy: Option<Legacy>, warning: Option<String>) -> Outcome<()> {
        self.run.is_paused = true;
        self.take_events()?;
        self.let_loader_go()?;
        if self.run.news.drain(..).any(|event| matches!(event, Event::Note { .. })) {
            return Err(super::events::refusal(warning));
        }
        if let Some(legacy) = legacy {
            return self.inherit(&legacy);
        }
        // Where the hardware can, it then stops right after an access that faults or is watched.
        let _ = self.gpu.session.make_memory_precise();
        self.bequeath()
    }
}
