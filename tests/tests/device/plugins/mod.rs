//! A runtime that is known only by its manifest, the folders that plugins come from, and helpers.

mod confinement;
mod faulty_helpers;
mod lifecycle;
mod refusals;
mod stopped;
mod tracing;

use std::{
    fs,
    os::unix::fs::PermissionsExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{CommandExt as _, Runtime, Workshop, acctrace, of_type, program_source};
use serde_json::Value;

/// What the program prints when nothing has harmed it.
const RESULT: &str = "sum 24,";
const NOBODY: u32 = 65534;

struct Acme {
    workshop: Workshop,
    folder: PathBuf,
}

impl Acme {
    /// The manifest, with the guide's helper.
    fn installed() -> Self {
        let workshop = Workshop::default();
        let acme = Self { folder: workshop.path("plugins"), workshop };
        make_folder(&acme.folder, 0o755);
        acme.write("acme.toml", &manifest());
        acme.write("acme-helper", guides_helper());
        acme
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, text).unwrap();
        set_mode(&path, if name.ends_with(".toml") { 0o644 } else { 0o755 });
        path
    }

    fn program(&self) -> PathBuf {
        self.program_named("device/acme")
    }

    fn program_named(&self, name: &str) -> PathBuf {
        let flags = ["-shared", "-fPIC", "-Wl,-soname,libacme.so.1"];
        let built = self.workshop.program_with("device/acme_runtime", Runtime::None, &flags);
        let library = self.workshop.path("libacme.so.1");
        fs::rename(built, &library).unwrap();
        self.workshop.program_with(name, Runtime::None, &[library.to_str().unwrap(), "-rdynamic"])
    }

    fn acctrace(&self, arguments: &[&str]) -> Command {
        let mut command = acctrace(arguments);
        command.env("ACCTRACE_PLUGINS", &self.folder);
        command
    }

    /// A session with these commands at the launch of `scale`.
    fn batch(&self, commands: &[&str]) -> Command {
        let mut command = acctrace_tests::batch("scale", commands);
        command.env("ACCTRACE_PLUGINS", &self.folder);
        command
    }

    fn doctor(&self) -> Vec<Value> {
        self.acctrace(&["doctor", "--json"]).run().with_status(0).records()
    }
}

fn manifest() -> String {
    fs::read_to_string(program_source("device/acme.toml")).unwrap()
}

fn guides_helper() -> &'static str {
    let guide = include_str!("../../../../docs/plugins.md");
    guide.split("```python\n").nth(1).unwrap().split("```").next().unwrap()
}

fn backend<'a>(doctor: &'a [Value], name: &str) -> Option<&'a Value> {
    of_type(doctor, "backend").into_iter().find(|backend| backend["name"] == name)
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn make_folder(path: &Path, mode: u32) {
    fs::create_dir(path).unwrap();
    set_mode(path, mode);
}
