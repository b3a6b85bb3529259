//! The stacks of a live process, which is stopped only while they are copied.

use std::{path::Path, process::Stdio};

use acctrace_model::{api::Group, target};
use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{backends::APIS, daemon::output_of, own_command::own_command, socket};

const MAX_FRAMES: usize = 128;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Thread {
    pub(super) tid: u32,
    pub(super) name: String,
    /// It was on a processor, or ready for one.
    pub(super) busy: bool,
    /// The wait, copy or allocation that its stack shows.
    pub(super) call: Option<String>,
    pub(super) frames: Vec<Frame>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Frame {
    pub(super) function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    pub(super) module: Option<String>,
}

impl Frame {
    pub(super) fn is_python(&self) -> bool {
        self.module.as_deref() == Some(target::Frame::PYTHON)
    }

    pub(super) fn text(&self) -> String {
        let (file, line) = (self.file.clone(), self.line);
        let module = self
            .module
            .as_deref()
            .and_then(|path| Some(Path::new(path).file_name()?.to_str()?.into()));
        let function =
            self.function.as_ref().map(|it| acctrace_model::name::shortened(it, 60).into());
        target::Frame { function, file, line, module, ..Default::default() }.to_string()
    }
}

impl Thread {
    pub(super) fn python_line(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| frame.is_python())
    }
}

/// The outermost function of a runtime that may wait. A driver may put a prefix before its name.
fn call_in(frames: &[Frame]) -> Option<String> {
    let functions = APIS.iter().flat_map(|api| api.functions.iter().copied().flatten());
    let waits = functions
        .filter(|it| matches!(it.effect.group(), Group::Syncs | Group::Copies | Group::Memory));
    let symbols = Vec::from_iter(waits.flat_map(|it| it.symbols));
    let names =
        frames.iter().rev().filter(|it| !it.is_python()).filter_map(|it| it.function.as_ref());
    names
        .filter_map(|name| symbols.iter().find(|it| name.ends_with(**it)))
        .map(ToString::to_string)
        .next()
}

pub(super) fn of(pid: u32) -> Result<Vec<Thread>, String> {
    let is_busy = |tid: &u32| Process(*tid).status().is_ok_and(|it| it.state() == Some('R'));
    let busy =
        Vec::from_iter(Process(pid).threads().unwrap_or_default().into_iter().filter(is_busy));
    let mut command = own_command();
    command.args(["attach", &pid.to_string(), "--batch", "--json", "--max-stop=10s"]);
    command.args(["--socket", socket::NONE, "--ex", "thread apply all bt"]).stdin(Stdio::null());
    let output = output_of(&mut command)?;
    let mut records = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let threads = records.find_map(|mut it| Some(it.pointer_mut("/value/threads")?.take()));
    let mut threads: Vec<Thread> =
        threads.and_then(|it| serde_json::from_value(it).ok()).ok_or("the process has exited")?;
    for thread in &mut threads {
        (thread.busy, thread.call) = (busy.contains(&thread.tid), call_in(&thread.frames));
        thread.frames.truncate(MAX_FRAMES);
    }
    Ok(threads)
}
