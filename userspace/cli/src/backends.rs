//! The one list of back ends: those that are built in, and then the plugins.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use acctrace_debugger::RuntimeStart;
use acctrace_helper::{Helper, Host, Process};
use acctrace_model::{api::Api, backend::Backend, demo::Demo, relay::TracerIoctl};
use acctrace_plugin::{Plugin, Plugins, Trust};
use acctrace_remote::gdb::Dialect;
use nix::unistd::Uid;

use crate::{printer::status, sys};

const PLUGIN_FOLDER: &str = "/etc/acctrace/plugins";

static BUILT_IN: [&Api; 3] = [&acctrace_cuda::API, &acctrace_hip::API, &acctrace_opencl::API];

pub(crate) static PLUGINS: LazyLock<Plugins> =
    LazyLock::new(|| Plugins::load(&plugin_folders(), trust(), &BUILT_IN));

pub(crate) static APIS: LazyLock<Vec<&Api>> = LazyLock::new(|| {
    BUILT_IN.into_iter().chain(PLUGINS.loaded.iter().map(|plugin| plugin.api)).collect()
});

pub(crate) static BACKENDS: LazyLock<Vec<&Backend>> =
    LazyLock::new(|| APIS.iter().map(|api| api.backend).collect());

type Tour = fn(&str) -> &'static [&'static str];

/// `acctrace demo` takes the first that has a device.
pub(crate) static DEMOS: [(&Backend, &Demo, Tour); 2] = [
    (&acctrace_cuda::BACKEND, &acctrace_cuda::demo::DEMO, acctrace_cuda::demo::tour),
    (&acctrace_opencl::BACKEND, &acctrace_opencl::demo::DEMO, acctrace_opencl::demo::tour),
];

type Start = fn(Host, Option<Process>) -> Box<dyn Helper>;

pub(crate) static HELPERS: [(&Backend, Start); 3] = [
    (&acctrace_cuda::BACKEND, acctrace_cuda::helper::start),
    (&acctrace_hip::BACKEND, acctrace_hip::helper::start),
    (&acctrace_opencl::BACKEND, acctrace_opencl::helper::start),
];

type Describe = fn() -> TracerIoctl;

/// The warden makes these calls for their helpers.
pub(crate) static RELAYS: [(&Backend, Describe); 1] =
    [(&acctrace_hip::BACKEND, acctrace_hip::helper::debug_ioctl)];

type IsCore = fn(&fs::File) -> bool;

pub(crate) static DEVICE_CORES: [(&Backend, IsCore); 2] = [
    (&acctrace_cuda::BACKEND, acctrace_cuda::helper::is_core),
    (&acctrace_hip::BACKEND, acctrace_hip::helper::is_core),
];

/// With `--device-debug`, these are attached before the program initialises them.
pub(crate) static RUNTIME_STARTS: [RuntimeStart; 1] = [(&acctrace_cuda::BACKEND, "cuInit")];

pub(crate) static DIALECTS: [Dialect; 3] = [
    Dialect {
        backend: acctrace_cuda::BACKEND.name,
        triple: acctrace_cuda::TRIPLE,
        registers: acctrace_cuda::REGISTERS,
    },
    Dialect {
        backend: acctrace_hip::BACKEND.name,
        triple: acctrace_hip::TRIPLE,
        registers: acctrace_hip::REGISTERS,
    },
    Dialect {
        backend: acctrace_opencl::BACKEND.name,
        triple: "x86_64-pc-linux-gnu",
        registers: &[],
    },
];

pub(crate) fn plugin(name: &str) -> Option<&'static Plugin> {
    PLUGINS.loaded.iter().find(|plugin| plugin.api.backend.name == name)
}

pub(crate) fn warn_of_skipped_plugins() {
    PLUGINS.refused.iter().for_each(|refusal| status!("warning: plugin skipped: {refusal}"));
}

/// A plugin acts with acctrace's rights, so a user who lacks some of them is not trusted with one:
/// neither the user behind sudo, nor the one who runs an acctrace with file capabilities.
pub(crate) fn trust() -> Trust {
    Trust::in_user(if sys::has_gained_privileges() { 0 } else { Uid::effective().as_raw() })
}

fn plugin_folders() -> Vec<PathBuf> {
    match env::var_os("ACCTRACE_PLUGINS") {
        Some(list) => env::split_paths(&list).filter(|each| each != Path::new("")).collect(),
        None if fs::exists(PLUGIN_FOLDER).is_ok_and(|exists| !exists) => Vec::new(),
        None => vec![PLUGIN_FOLDER.into()],
    }
}
