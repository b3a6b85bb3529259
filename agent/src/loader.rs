//! Holds the target in its dynamic loader, so that a runtime is probed before its first call.

use std::{fs::File, path::Path};

use acctrace_symbols::{Process, RealFile, is_loader};
use acctrace_tracer::{Attachment, Plan, Probes, TracerError, monotonic_ns};

/// A process has a use for one more only when it executes a program under another root.
const MAX_LOADERS: usize = 16;

struct Loader {
    file: RealFile,
    placed_ns: u64,
    attachment: Attachment,
}

#[derive(Default)]
pub(crate) struct LoaderProbes(Vec<Loader>);

impl LoaderProbes {
    /// Probes the loader that the process uses now, and the one for whatever it executes next.
    pub(crate) fn attach(&mut self, probes: &Probes, process: Process) -> Result<(), TracerError> {
        if !probes.can_hold() {
            return Ok(());
        }
        let standard = process.open_path(Path::new(Plan::STANDARD_LOADER));
        for opened in mapped_loader(process).into_iter().chain(standard) {
            if self.0.len() < MAX_LOADERS
                && let Ok(file) = RealFile::of(&opened)
                && !self.0.iter().any(|loader| loader.file.is(&file))
                && let Some(plan) = Plan::for_loader(opened)
            {
                let attachment = probes.attach(&plan, Some(process.0))?;
                self.0.push(Loader { file, placed_ns: monotonic_ns(), attachment });
            }
        }
        Ok(())
    }

    /// Whether the loader that `process` uses now had its probes at `time_ns`.
    pub(crate) fn cover(&self, process: Process, time_ns: u64) -> bool {
        mapped_loader(process).and_then(|file| RealFile::of(&file).ok()).is_some_and(|file| {
            self.0.iter().any(|loader| loader.placed_ns < time_ns && loader.file.is(&file))
        })
    }

    pub(crate) fn into_attachments(self) -> impl Iterator<Item = Attachment> {
        self.0.into_iter().map(|loader| loader.attachment)
    }
}

fn mapped_loader(process: Process) -> Option<File> {
    let (thread, code) = process.mapped_code().ok()?;
    thread.open_mapped(code.iter().find(|mapping| is_loader(&mapping.path))?).ok()
}
