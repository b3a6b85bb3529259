//! The daemon, and the commands that ask it. Each test has its own, which excludes other programs.

mod access;
mod budget;
mod history;
mod rules;
mod sharing;
mod state;
mod why;

use acctrace_tests::{CommandExt as _, Daemon};
use serde_json::Value;

#[track_caller]
fn output(daemon: &Daemon, arguments: &[&str]) -> String {
    daemon.client(arguments).run().with_status(0).stdout
}

#[track_caller]
fn error(command: &mut std::process::Command) -> String {
    command.run().with_status(1).stderr
}

fn has_launches(count: u64) -> impl Fn(&Value) -> bool {
    move |history| history["launches"] == count
}

fn has_ended(history: &Value) -> bool {
    history["end"].is_object()
}

fn waits(history: &Value) -> bool {
    history["waits"][0].is_object()
}
