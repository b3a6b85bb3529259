//! A probe and gdb's breakpoint on one instruction.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Running, Service, acctrace, wait_until};
use nix::sys::signal::Signal;

use crate::built;

fn tracing(target: &Running) -> Running {
    let mut tracer = acctrace(&["trace", "--json"]).on(target).start();
    tracer.expect_record("ready");
    tracer
}

/// The stand-in's launch function is probed at its entry.
fn debugging(target: &Running) -> Running {
    let commands = ["break *cuLaunchKernel if 0", r"echo set\n", "continue", "detach"];
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command]));
    let mut gdb = gdb.on(target).start();
    gdb.expect("set");
    wait_until("gdb has continued", || target.all_threads_are('S'));
    gdb
}

#[test]
fn they_can_be_set_and_removed_in_any_order() {
    let (_workshop, steps) = built("steps");
    for (gdb_comes_first, gdb_leaves_first) in
        [(true, true), (true, false), (false, true), (false, false)]
    {
        let mut target = Service::start(&steps, &["relu", ":wait", ":again", ":wait", ":again"]);
        let early = gdb_comes_first.then(|| debugging(&target));
        let mut tracer = tracing(&target);
        let mut gdb = early.unwrap_or_else(|| debugging(&target));
        target.send("");
        target.expect("ready");
        assert_eq!(tracer.expect_record("launch")["name_source"], "memory");

        let mut end_gdb = || {
            target.signal(Signal::SIGINT);
            gdb.finish();
        };
        if gdb_leaves_first {
            end_gdb();
        }
        tracer.signal(Signal::SIGINT);
        let status = tracer.finish().with_status(0).stderr;
        let keeper =
            status.split_once(", so process ").and_then(|(_, rest)| rest.split(' ').next());
        assert_eq!(keeper.is_none(), gdb_leaves_first, "{status}");
        if let Some(keeper) = keeper {
            end_gdb();
            let is_live =
                || fs::read_dir(format!("/proc/{keeper}/fd")).is_ok_and(|all| all.count() > 0);
            wait_until("the probes are gone", || !is_live());
        }
        target.finish().with_status(0);
    }
}
