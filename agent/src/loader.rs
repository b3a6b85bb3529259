//! Holds the target in its dynamic loader, so that a runtime is probed before its first call.

use std::{collections::HashSet, path::Path};

use acctrace_symbols::{FileId, Process};
use acctrace_tracer::{Attachment, Plan, Probes, TracerError};

#[derive(Default)]
pub(crate) struct LoaderProbes {
    files: HashSet<FileId>,
    pub(crate) attachments: Vec<Attachment>,
}

impl LoaderProbes {
    pub(crate) fn attach(probes: &Probes, process: Process) -> Result<Self, TracerError> {
        let mut loaders = Self::default();
        // The standard one is for whatever the process executes next.
        let mapped = mapped_loader(process);
        for file in mapped.into_iter().chain(process.open_path(Path::new(Plan::STANDARD_LOADER))) {
            if let Ok(id) = FileId::of(&file)
                && !loaders.files.contains(&id)
                && let Some(plan) = Plan::for_loader(file)
            {
                loaders.attachments.push(probes.attach(&plan, Some(process.0))?);
                loaders.files.insert(id);
            }
        }
        Ok(loaders)
    }

    /// Whether the loader that `process` uses now is one of those probed.
    pub(crate) fn cover(&self, process: Process) -> bool {
        mapped_loader(process)
            .is_some_and(|file| FileId::of(&file).is_ok_and(|id| self.files.contains(&id)))
    }
}

fn mapped_loader(process: Process) -> Option<std::fs::File> {
    let is_loader = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    };
    let mappings = process.mappings().ok()?;
    let mapping = mappings.iter().find(|mapping| mapping.executable && is_loader(&mapping.path))?;
    process.open_mapped(mapping).ok()
}
