//! The process's environment. The engine's two halves must agree on a folder and on the devices.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt as _,
    path::PathBuf,
};

use acctrace_helper::Host;

use super::ffi::system;

const MAX_VARIABLES: u64 = 4096;
const MAX_VARIABLE_BYTES: u64 = 8192;
const HANDED_ON: [&str; 7] = [
    "TMPDIR",
    "HOME",
    "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MODULE_LOADING",
    "CUDBG_INJECTION_PATH",
];

pub(super) struct Environment {
    variables: HashMap<String, OsString>,
    /// The process's working folder.
    folder: PathBuf,
}

/// A program that names `environ` has a copy of its own, and the C library's then stays null.
fn list_address(host: &Host) -> Option<u64> {
    let in_file = |code: u64| {
        host.word(host.symbol("__environ", Some(code)).ok()??).ok().filter(|list| *list != 0)
    };
    let program = || {
        let mut mappings = host.mappings().ok()?.into_iter();
        Some(mappings.find(|it| it.executable && it.path.starts_with('/'))?.range.start)
    };
    host.symbol("clearenv", None).ok()?.and_then(in_file).or_else(|| in_file(program()?))
}

/// Programs often choose their devices with `setenv`, which /proc does not show.
fn current(host: &Host) -> Option<Vec<Vec<u8>>> {
    let words = host.read(list_address(host)?, MAX_VARIABLES * 8).ok()?;
    let pointers = words.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let text = |pointer| {
        let mut bytes = host.read(pointer, MAX_VARIABLE_BYTES).ok()?;
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(bytes)
    };
    Some(pointers.take_while(|pointer| *pointer != 0).filter_map(text).collect())
}

impl Environment {
    pub(super) fn of(host: &Host, pid: u32) -> Self {
        let first = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        let first = || first.split(|byte| *byte == 0).map(Vec::from).collect();
        let split = |entry: &Vec<u8>| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            Some((str::from_utf8(name).ok()?.to_owned(), OsStr::from_bytes(&value[1..]).into()))
        };
        let variables = current(host).unwrap_or_else(first).iter().filter_map(split).collect();
        let folder = fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_else(|_| "/".into());
        Self { variables, folder }
    }

    pub(super) fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).filter(|path| !path.is_empty()).map(|path| self.folder.join(path))
    }

    pub(super) fn library_folders(&self) -> Vec<PathBuf> {
        let lists = self.variables.get("LD_LIBRARY_PATH").into_iter();
        lists.flat_map(std::env::split_paths).map(|path| self.folder.join(path)).collect()
    }

    /// Makes it the helper's too, as far as the engine reads it.
    pub(super) fn adopt(&self) {
        for (name, value) in HANDED_ON.iter().filter_map(|it| self.variables.get_key_value(*it)) {
            let absolute = self.path(name).filter(|_| name == "TMPDIR");
            system::set_variable(name, absolute.as_ref().map_or(value, |path| path.as_os_str()));
        }
    }
}
