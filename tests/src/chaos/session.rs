//! The processes of one round.

use std::process::Command;

use nix::sys::signal::Signal;

use super::script::{Step, Victim};
use crate::{
    CommandExt as _, Finished, Running,
    processes::{children_of, command_line},
};

const GDB_IS_DONE: &str = "gdb is done";

pub(super) struct Session {
    pub(super) acctrace: Running,
    pub(super) gdb: Option<Running>,
    gdb_script: String,
}

impl Session {
    pub(super) fn start(command: &mut Command) -> Self {
        Self { acctrace: command.start(), gdb: None, gdb_script: String::new() }
    }

    pub(super) fn begin(&mut self, step: Step) {
        match step {
            Step::Record(_) => {}
            Step::Command(line) | Step::Motion(line) => self.acctrace.send(line),
            Step::Terminate => self.acctrace.signal(Signal::SIGTERM),
            Step::Connect => {
                let mut gdb = Command::new("gdb");
                gdb.args(["-nx", "-q", "-iex", "set auto-solib-add off", "-x", &self.gdb_script]);
                self.gdb = Some(gdb.env_remove("DEBUGINFOD_URLS").start());
                self.begin(Step::Gdb("inferior 1"));
            }
            Step::Gdb(line) => {
                self.gdb.as_mut().unwrap().send(&format!("{line}\necho {GDB_IS_DONE}\\n"))
            }
        }
    }

    pub(super) fn complete(&mut self, step: Step) {
        match step {
            Step::Record(kind) => {
                let record = self.acctrace.expect_record(kind);
                self.gdb_script.extend(record["gdb"].as_str());
            }
            Step::Command(_) | Step::Motion(_) => {
                let result = self.acctrace.expect_record("result");
                assert_eq!(result["ok"], true, "{result}");
                if let Step::Motion(_) = step {
                    self.acctrace.expect_record("stop");
                }
            }
            Step::Connect | Step::Gdb(_) => drop(self.gdb.as_mut().unwrap().expect(GDB_IS_DONE)),
            Step::Terminate => drop(self.acctrace.wait()),
        }
    }

    /// `None` if it has yet to be started.
    pub(super) fn find(&self, victim: Victim) -> Option<u32> {
        let child = |word| {
            let mut children = children_of(self.acctrace.pid()).into_iter();
            children.find(|child| command_line(*child).contains(word))
        };
        match victim {
            Victim::Acctrace => Some(self.acctrace.pid()),
            Victim::Warden => child("ptrace-warden"),
            Victim::Helper => child("helper"),
            Victim::Client => self.gdb.as_ref().map(Running::pid),
            Victim::Daemon => None,
        }
    }

    pub(super) fn end(mut self) -> Finished {
        self.gdb = None;
        // A debugger that has let the target go may have ended already, and is not yet reaped.
        self.acctrace.signal(Signal::SIGTERM);
        self.acctrace.finish()
    }
}
