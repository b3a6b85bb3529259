//! A stopped target, and what /proc says of its helper.

use std::{fs, path::PathBuf, process::Command};

use acctrace_tests::{CommandExt as _, Running, assert_contains};

use super::RESULT;

const NAMESPACES: [&str; 7] = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"];

pub(super) fn field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

pub(super) fn link(pid: u32, entry: &str) -> PathBuf {
    fs::read_link(format!("/proc/{pid}/{entry}")).unwrap()
}

fn children(pid: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().flatten();
    let pids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|each| field(*each, "PPid") == Some(pid.to_string())).collect()
}

pub(super) fn innermost(pid: u32) -> u32 {
    children(pid).first().map_or(pid, |child| innermost(*child))
}

pub(super) fn has_ended(pid: u32) -> bool {
    field(pid, "State").is_none_or(|state| state.starts_with('Z'))
}

/// A session that stands at a launch of a target, which waited for a line.
pub(super) struct Stopped {
    pub(super) session: Running,
    pub(super) target: Running,
    pub(super) pid: u32,
}

impl Stopped {
    pub(super) fn at(pattern: &str, mut acctrace: Command, target: &mut Command) -> Self {
        let mut target = target.arg("wait").start();
        target.expect("waiting");
        let pid = innermost(target.pid());
        acctrace.args(["--break-on-launch", pattern, "--json", "-p", &pid.to_string()]);
        let mut session = acctrace.env("SECRET", "acctrace's own").start();
        session.expect_record("ready");
        target.send("");
        session.expect_record("stop");
        Self { session, target, pid }
    }

    /// Reads device memory, which starts the helper.
    #[track_caller]
    pub(super) fn helper(&mut self) -> u32 {
        assert_contains(&self.session.ask("print a[1]").to_string(), "2.5");
        self.running_helper().unwrap()
    }

    pub(super) fn running_helper(&self) -> Option<u32> {
        let mut started = children(self.session.pid());
        started.retain(|child| field(*child, "Name").unwrap() != "ptrace-warden");
        started.first().copied().map(innermost)
    }

    #[track_caller]
    pub(super) fn assert_is_beside(&self, helper: u32) {
        for entry in NAMESPACES.map(|name| format!("ns/{name}")) {
            assert_eq!(link(helper, &entry), link(self.pid, &entry));
        }
        for name in ["Uid", "Gid", "Groups", "CapPrm", "CapEff", "CapBnd"] {
            assert_eq!(field(helper, name), field(self.pid, name), "{name}");
        }
        assert_eq!(field(helper, "NoNewPrivs").unwrap(), "1");
        assert_ne!(field(helper, "NSsid"), field(self.session.pid(), "NSsid"));
        let environment = fs::read_to_string(format!("/proc/{helper}/environ")).unwrap();
        assert_eq!(environment, "PATH=/usr/local/bin:/usr/bin:/bin\0");
    }

    #[track_caller]
    pub(super) fn finish(mut self) {
        self.session.finish();
        assert_contains(&self.target.finish().with_status(0).stdout, RESULT);
    }
}

/// What each descriptor leads to, such as `pipe`.
pub(super) fn descriptors(pid: u32) -> Vec<String> {
    let open = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let targets = open.map(|entry| fs::read_link(entry.path()).unwrap().display().to_string());
    targets.map(|target| target.split(':').next().unwrap().into()).collect()
}
