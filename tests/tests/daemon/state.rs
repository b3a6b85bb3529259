//! The state folder, the socket's file and the config, in bad times.

use std::{fs, path::Path, process::Command, time::Duration};

use acctrace_tests::{CommandExt as _, Daemon, assert_contains, wait_until};
use nix::sys::signal::Signal;

use crate::{error, has_ended, has_launches, output, waits};

fn await_file_with(daemon: &Daemon, part: &str) {
    let has_it = |file| fs::read_to_string(file).is_ok_and(|text| text.contains(part));
    wait_until("the history is saved", || daemon.files("history").into_iter().any(has_it));
}

#[test]
fn a_history_goes_on_after_sigkill_of_the_daemon() {
    let mut daemon = Daemon::started("[history]\nsave_every = '1s'");
    let (mut job, mut ending) = (daemon.start_job(), daemon.start_job());
    job.perform(&["launch before 2 0"]);
    ending.perform(&["launch unwatched 1 0"]);
    ["before", "unwatched"].into_iter().for_each(|name| await_file_with(&daemon, name));
    daemon.end_by(Signal::SIGKILL);
    wait_until("the probes are gone", || !job.has_probe());
    ending.finish().with_status(0);
    // As a write that was cut off leaves it.
    fs::write(daemon.path("state/unfinished"), "{\"type\":\"hist").unwrap();
    daemon.start();
    job.perform(&["launch after 3 0"]);
    let history = daemon.history_when(job.pid(), has_launches(5));
    assert_eq!(history["gaps"], 1);
    assert_contains(&output(&daemon, &["history", &ending.id()]), "ended unwatched");

    job.perform(&["launch at_the_end 1 0"]);
    daemon.signal(Signal::SIGTERM);
    daemon.finish().with_status(0);
    await_file_with(&daemon, "at_the_end");
    assert!(!daemon.path("socket").exists() && !job.has_probe());
}

#[test]
fn a_wait_goes_on_under_the_next_daemon() {
    let mut daemon = Daemon::started("");
    let mut job = daemon.start_job();
    job.send("hang 16");
    let before = daemon.history_when(job.pid(), waits);
    daemon.end_by(Signal::SIGTERM);
    daemon.start();
    assert_eq!(daemon.history_when(job.pid(), waits)["waits"], before["waits"]);
    job.perform(&["go on"]);
    daemon.history_when(job.pid(), |it| !waits(it));
}

#[test]
fn a_damaged_or_later_file_is_named_and_costs_no_other() {
    let mut daemon = Daemon::started("");
    daemon.end_by(Signal::SIGTERM);
    let first_format = include_str!("../../fixtures/history-1.json");
    let files = [
        ("4190001", first_format),
        ("4190002", &first_format[..200]),
        ("4190003", &first_format.replace("\"version\":1", "\"version\":2")),
    ];
    for (pid, text) in files {
        fs::write(daemon.path(&format!("state/history/{pid}-0a1b2c3d-5.json")), text).unwrap();
    }
    daemon.start();
    let text = output(&daemon, &["history", "4190001"]);
    for part in ["crashed with SIGSEGV", "CUDA_ERROR_ILLEGAL_ADDRESS", "second (2 times)"] {
        assert_contains(&text, part);
    }
    assert_contains(&error(&mut daemon.client(&["history", "4190002"])), "is damaged");
    assert_contains(&error(&mut daemon.client(&["history", "4190003"])), "upgrade acctrace");
}

#[test]
fn a_full_disk_loses_neither_the_old_file_nor_the_news() {
    let mut daemon = Daemon::default();
    let state = daemon.path("state");
    fs::create_dir(&state).unwrap();
    let mount = format!("mount -t tmpfs -o size=64k small {state:?} && exec \"$@\"");
    daemon.wrapper = ["unshare", "--mount", "sh", "-c", &mount, "sh"].map(String::from).into();
    daemon.configure("[history]\nsave_every = '1s'");
    daemon.start();
    let state =
        Path::new(&format!("/proc/{}/root", daemon.pid())).join(state.strip_prefix("/").unwrap());
    let saved = || {
        let files = fs::read_dir(state.join("history")).unwrap();
        String::from_iter(files.flat_map(|it| fs::read_to_string(it.unwrap().path())))
    };
    let mut job = daemon.start_job();
    job.perform(&["launch before 1 0"]);
    wait_until("it is saved", || saved().contains("before"));
    fs::write(state.join("filler"), [0; 64 << 10]).unwrap_err();
    job.perform(&["launch after 1 0"]);
    job.send("crash");
    daemon.expect_status("No space left on device");
    assert_eq!(daemon.history_when(job.pid(), has_ended)["launches"], 2);
    assert!(saved().contains("before") && !saved().contains("after"));
    assert!(daemon.metric("acctrace_state_write_failures_total") > 0.0);
    fs::remove_file(state.join("filler")).unwrap();
    wait_until("it is saved at last", || saved().contains("SIGSEGV"));
}

#[test]
fn old_files_go_and_a_crash_outlasts_good_ends() {
    let mut daemon = Daemon::started("[history]\nmax_size = '4KiB'");
    let mut pids = Vec::new();
    for last in ["crash"].into_iter().chain(["exit 0"; 8]) {
        let mut job = daemon.start_job();
        job.perform(&["launch some 1 0"]);
        job.send(last);
        pids.push(daemon.history_when(job.pid(), has_ended)["pid"].to_string());
    }
    await_file_with(&daemon, &format!("\"pid\":{}", pids[8]));
    wait_until("it is pruned", || daemon.metric("acctrace_state_bytes") <= 4096.0);
    assert_contains(&output(&daemon, &["history", &pids[0]]), "crashed");
    assert_contains(&error(&mut daemon.client(&["history", &pids[1]])), "no history");

    daemon.end_by(Signal::SIGTERM);
    let files = daemon.files("history");
    let long_ago = std::time::SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
    fs::File::open(&files[0]).unwrap().set_modified(long_ago).unwrap();
    daemon.start();
    wait_until("the old file goes", || !files[0].exists());
    assert!(files[1].exists());
}

#[test]
fn a_second_daemon_is_refused_and_no_other_file_is_replaced() {
    let mut daemon = Daemon::started("");
    assert_contains(&error(&mut daemon.command()), "another daemon uses");
    let mut other = Command::new(&daemon.binary);
    other
        .args(["daemon", "--socket"])
        .arg(daemon.path("other"))
        .arg("--state-dir")
        .arg(daemon.path("state"));
    assert_contains(&error(&mut other), "another daemon uses");
    assert_eq!(daemon.ask(r#"{"protocol":1,"request":"status"}"#)["reply"]["pid"], daemon.pid());
    daemon.end_by(Signal::SIGTERM);
    fs::write(daemon.path("socket"), "precious").unwrap();
    assert_contains(&error(&mut daemon.command()), "something else is there");
    assert_eq!(fs::read_to_string(daemon.path("socket")).unwrap(), "precious");
}

#[test]
fn a_bad_config_is_named_and_leaves_the_old_one_in_force() {
    let mut daemon = Daemon::started("[[rule]]\non = 'error'");
    let mut job = daemon.start_job();
    daemon.configure("budget = 'much'");
    daemon.signal(Signal::SIGHUP);
    assert_contains(
        &daemon.expect_status("the old config stays in force"),
        "daemon.toml:5: budget: give",
    );
    assert_eq!(daemon.metric("acctrace_config_ok"), 0.0);
    job.perform(&["fail 0"]);
    assert_eq!(daemon.expect_record("rule")["pid"], job.pid());
    assert_contains(&error(daemon.command().arg("--check")), "daemon.toml:5: budget");
    daemon.configure("watch = full");
    assert_contains(&error(daemon.command().arg("--check")), "write a word in quotes");
    daemon.reload("");
    assert_eq!(daemon.metric("acctrace_config_ok"), 1.0);
    daemon.command().arg("--check").run().with_status(0);
}
