//! The mock accelerator, installed as its vendor would install it, and a program that uses it.

use std::{
    fs,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    CommandExt as _, Prompt, Runtime, Service, Workshop, acctrace, binary, build::sources, line_of,
    program_source,
};

const KERNELS: &str = "device/mock_kernels.mock";

pub struct Mock {
    /// It has the runtime and the device, apart from the plugin.
    pub workshop: Workshop,
    /// The folder for `ACCTRACE_PLUGINS`.
    pub plugins: PathBuf,
    /// `programs/device/mock_host.c`.
    pub program: PathBuf,
    kernels: String,
}

impl Default for Mock {
    fn default() -> Self {
        Self::beside(&binary())
    }
}

impl Mock {
    /// From the files that were built along with that acctrace.
    pub fn beside(binary: &Path) -> Self {
        let (workshop, package) = (Workshop::default(), sources().join("../backends/mock"));
        let plugins = workshop.path("plugins");
        fs::create_dir(&plugins).unwrap();
        fs::set_permissions(&plugins, fs::Permissions::from_mode(0o755)).unwrap();
        let install = |from: &Path, folder: &Path| {
            assert!(from.exists(), "{} is not built; run 'cargo xtask test'", from.display());
            // Written here, it could be open in another test's child, and so refuse to run.
            Command::new("install").args([from, folder]).run().with_status(0);
            folder.join(from.file_name().unwrap())
        };
        let built = |name| binary.with_file_name(name);
        install(&package.join("mock.toml"), &plugins);
        let helper = install(&built("mockacc-helper"), &plugins);
        fs::hard_link(helper, workshop.path("mockacc-helper")).unwrap();
        install(&built("libmockacc.so"), &workshop.path(""));
        let program = build_with_mock(&workshop, "device/mock_host", Runtime::None, "-O0");
        let kernels = program_source(KERNELS).display().to_string();
        Self { workshop, plugins, program, kernels }
    }

    /// Another program that uses it.
    pub fn build(&self, name: &str, runtime: Runtime, level: &str) -> PathBuf {
        build_with_mock(&self.workshop, name, runtime, level)
    }

    /// The line of the kernels' source that has `marker`.
    pub fn line(marker: &str) -> usize {
        line_of(KERNELS, marker)
    }

    /// Those of `program`.
    pub fn arguments<'a>(&'a self, mode: &'a str) -> [&'a str; 2] {
        [&self.kernels, mode]
    }

    /// With the plugin.
    pub fn acctrace(&self, arguments: &[&str]) -> Command {
        let mut command = acctrace(arguments);
        command.env("ACCTRACE_PLUGINS", &self.plugins);
        command
    }

    /// At the first launch of `kernel`.
    pub fn at_launch(&self, kernel: &str, mode: &str) -> Prompt {
        let mut command = self.acctrace(&["--break-on-launch", kernel, "--json"]);
        Prompt::at_first_stop(command.launching(&self.program, &self.arguments(mode)))
    }

    pub fn service(&self) -> Service {
        Service::start(&self.program, &self.arguments("service"))
    }
}

fn build_with_mock(workshop: &Workshop, name: &str, runtime: Runtime, level: &str) -> PathBuf {
    let include = format!("-I{}", sources().join("../backends/mock").display());
    let libraries = format!("-L{}", workshop.path("").display());
    workshop.program_with(name, runtime, &[level, &include, &libraries, "-lmockacc"])
}
