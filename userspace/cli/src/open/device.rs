//! A GPU's core, opened as the device target.

use std::{fmt, path::Path, sync::Arc};

use acctrace_debugger::{Halt, HaltCause, LaneFocus, commands::Session};
use acctrace_helper::Process;
use acctrace_model::{
    backend::Backend,
    target::Frame,
    text::{Safe, safe_path},
};
use acctrace_saved::OpenOptions;
use anyhow::{Context as _, anyhow};
use serde::Serialize;

use crate::{helpers, printer::Printer};

pub(super) struct OpenedDevice {
    backend: &'static str,
    /// `None` if no kernel is in the core.
    halt: Option<Halt>,
    /// It may have outlived its kernel.
    fault: Option<Fault>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "opened_device")]
struct Record<'a> {
    backend: &'a str,
    fault: Option<&'a Fault>,
    focus: Option<&'a LaneFocus>,
    frame: Option<&'a Frame>,
    source_line: Option<&'a str>,
}

#[derive(Serialize)]
struct Fault {
    description: String,
    address: Option<String>,
}

fn for_helper(path: &Path) -> anyhow::Result<String> {
    let name = std::path::absolute(path)?.into_os_string().into_string();
    name.ok().context("its path is not UTF-8; rename it")
}

impl OpenedDevice {
    pub(super) fn open(
        session: &mut Session,
        (backend, path): &(&'static Backend, std::path::PathBuf),
        options: &OpenOptions,
    ) -> anyhow::Result<Self> {
        let mut open = || {
            let sysroot = options.sysroot.as_deref().map(for_helper).transpose()?;
            let core = Process { core: Some(for_helper(path)?), sysroot, ..Process::default() };
            let helper = (helpers::command_for_core(backend.name), core);
            anyhow::Ok(session.open_device_core(backend.name, helper, Arc::new(options.clone()))?)
        };
        let cause = open().map_err(|error| {
            anyhow!("cannot open the GPU's core in {}: {error}", safe_path(path))
        })?;
        let fault = match &cause {
            HaltCause::Fault { description, address } => {
                Some(Fault { description: description.clone(), address: address.clone() })
            }
            _ => None,
        };
        let halt = session.describe(cause).filter(|halt| halt.focus.is_some());
        Ok(Self { backend: backend.name, halt, fault })
    }

    pub(super) fn cause(&self) -> HaltCause {
        self.fault.as_ref().map_or(HaltCause::Attach, |Fault { description, address }| {
            HaltCause::Fault { description: description.clone(), address: address.clone() }
        })
    }

    pub(super) fn has_focus(&self) -> bool {
        self.halt.is_some()
    }

    pub(super) fn print(&self, printer: &mut Printer) {
        if !printer.json {
            return printer.text(self);
        }
        let halt = self.halt.as_ref();
        printer.json_line(&Record {
            backend: self.backend,
            fault: self.fault.as_ref(),
            focus: halt.and_then(|halt| halt.focus.as_ref()),
            frame: halt.and_then(|halt| halt.frame.as_ref()),
            source_line: halt.and_then(|halt| halt.source_line.as_deref()),
        });
    }
}

impl fmt::Display for OpenedDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.halt, &self.fault) {
            (Some(halt), _) => halt.fmt(f),
            (None, Some(Fault { description, .. })) => {
                writeln!(
                    f,
                    "No kernel is left on the {} device after a fault: {}",
                    self.backend,
                    Safe(description)
                )
            }
            (None, None) => writeln!(f, "No kernel was on the {} device.", self.backend),
        }
    }
}
