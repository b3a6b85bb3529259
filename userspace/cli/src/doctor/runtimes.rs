//! Checks of the installed runtimes.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_model::{backend::Backend, text::counted};
use acctrace_tracer::Plan;

use super::{Check, Health};
use crate::{
    backends::{BACKENDS, DEMOS},
    demo,
};

pub(super) fn checks() -> Vec<Check> {
    let libraries = libraries();
    let check = |backend: &&'static Backend| match libraries.iter().find(|path| backend.owns(path))
    {
        Some(path) => check_library(backend, path),
        None => {
            let detail = format!(
                "{} is not installed; a program's own copy is probed all the same",
                backend.library
            );
            Check::lack(backend.name, Health::Note, detail, backend.install)
        }
    };
    BACKENDS.iter().map(check).collect()
}

fn check_library(backend: &'static Backend, path: &Path) -> Check {
    let plan = fs::File::open(path).map_err(|error| error.to_string()).and_then(|file| {
        Plan::count_entry_points(file, backend).map_err(|error| error.to_string())
    });
    let found = match plan {
        Ok(count) => format!(
            "{}, {}",
            path.display(),
            counted(count as u64, "launch function", "launch functions")
        ),
        Err(cause) => {
            let detail = format!("{} cannot be probed: {cause}", path.display());
            return Check::lack(
                backend.name,
                Health::Note,
                detail,
                format!("reinstall it: {}", backend.install),
            );
        }
    };
    match DEMOS.iter().any(|(each, ..)| each.name == backend.name).then(|| demo::device_of(backend))
    {
        None => Check::ok(backend.name, found),
        Some(Ok(device)) => Check::ok(backend.name, format!("{found}; device {device}")),
        Some(Err(reason)) => Check::lack(
            backend.name,
            Health::Note,
            format!("{found}; no device: {reason}"),
            backend.install,
        ),
    }
}

/// The libraries that the dynamic loader would find, in its order.
fn libraries() -> Vec<PathBuf> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let in_folders = env::split_paths(&search_path).flat_map(fs::read_dir).flatten().flatten();
    let cache = Command::new("/sbin/ldconfig").arg("-p").output().map(|output| output.stdout);
    let cache = String::from_utf8_lossy(&cache.unwrap_or_default()).into_owned();
    let cached = cache
        .lines()
        .filter(|line| line.contains("x86-64"))
        .filter_map(|line| line.split_once(" => "));
    in_folders.map(|entry| entry.path()).chain(cached.map(|(_, path)| path.into())).collect()
}
