//! A running program that says `ready`, answers `ping` once all its threads have made progress,
//! and exits with 0 at the end of its input if nothing went wrong.

use std::{
    ops::{Deref, DerefMut},
    path::Path,
    process::Command,
};

use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use serde_json::Value;

use crate::{CommandExt as _, Running, Runtime, Workshop, acctrace, assert_contains, line_of};

pub struct Service(Running);

impl Service {
    pub fn start(program: &Path, arguments: &[&str]) -> Self {
        let mut running = Command::new(program).args(arguments).start();
        running.expect("ready");
        Self(running)
    }

    /// Every thread makes progress, none is traced, and the parent has seen no job-control stop.
    #[track_caller]
    pub fn assert_running(&mut self) {
        self.send("ping");
        self.expect("pong");
        assert!(!self.is_traced());
        let job_control = WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG;
        assert_eq!(waitid(Id::Pid(self.nix_pid()), job_control), Ok(WaitStatus::StillAlive));
    }

    /// As `assert_running`, and then the program's own checks pass.
    #[track_caller]
    pub fn assert_unharmed(mut self) {
        self.assert_running();
        self.finish().with_status(0);
    }
}

impl Deref for Service {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.0
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Running {
        &mut self.0
    }
}

/// The main job, on any runtime. Returns the launch at which the service stopped.
pub fn assert_stops_service_at_matmul(runtime: Runtime, pattern: &str) -> Value {
    let workshop = Workshop::default();
    // With no names to go by, only the thread that multiplies may launch.
    let others = if pattern == "*" { "0" } else { "4" };
    let service = Service::start(&workshop.program("service", runtime), &[others]);
    let mut debugger = acctrace(&["--break-on-launch", pattern, "--json"]).on(&service).start();

    let stop = debugger.expect_record("stop");
    assert!(service.all_threads_are('t'));
    let line = line_of("service.c", "the matmul launch");
    assert_eq!(
        (&stop["caller"]["function"], &stop["caller"]["line"]),
        (&"multiply".into(), &line.into())
    );
    assert_contains(stop["source_line"].as_str().unwrap(), "the matmul launch");
    assert_eq!(stop["pid"], service.pid());
    assert_ne!(stop["tid"], service.pid());
    assert_eq!(stop["launch"]["grid"], serde_json::json!([2, 3, 5]));
    assert_eq!(stop["launch"]["block"], serde_json::json!([7, 1, 1]));
    assert_contains(debugger.ask("bt")["text"].as_str().unwrap(), &format!("service.c:{line}"));

    debugger.send("detach");
    debugger.finish().with_status(0);
    service.assert_unharmed();
    stop["launch"].clone()
}
