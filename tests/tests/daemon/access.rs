//! Who gets what from the socket.

use std::{
    io::{BufRead as _, BufReader, Write as _},
    os::unix::net::UnixStream,
    process::Command,
};

use acctrace_tests::{CommandExt as _, Daemon, Job, as_user, assert_contains, wait_until};
use nix::sys::signal::Signal;

use crate::{error, has_ended, has_launches};

const OWNER: u32 = 4000;
const STRANGER: u32 = 4001;
const STATUS: &str = r#"{"protocol":1,"request":"status"}"#;

fn daemon_for_users() -> Daemon {
    let mut daemon = Daemon::default();
    daemon.publish_binary();
    daemon.configure("");
    daemon.start();
    daemon
}

fn job_of(user: u32, daemon: &Daemon) -> Job {
    daemon.await_probes(Job::start(&mut as_user(user, &Command::new(&daemon.job))))
}

#[test]
fn another_user_can_see_and_stop_neither_a_hung_process_nor_a_crashed_one() {
    let mut daemon = daemon_for_users();
    let (mut hung, mut crashed) = (job_of(OWNER, &daemon), job_of(OWNER, &daemon));
    for (job, last) in [(&mut hung, "hang 0"), (&mut crashed, "crash")] {
        job.perform(&["launch secret 1 0"]);
        job.send(last);
    }
    daemon.history_when(crashed.pid(), has_ended);
    crashed.wait();
    daemon.end_by(Signal::SIGTERM);
    daemon.start();
    let by = |user, arguments: &[&str]| as_user(user, &daemon.client(arguments));
    for id in [hung.id(), crashed.id()] {
        for command in ["history", "why"] {
            assert_contains(&by(OWNER, &[command, &id]).run().with_status(0).stdout, "secret");
            assert_contains(&error(&mut by(STRANGER, &[command, &id])), "no history of process");
        }
        for arguments in [&["trace", "-p", &id][..], &["--break-on-launch", "*", "-p", &id]] {
            assert_eq!(by(STRANGER, arguments).run().with_status(1).stdout, "");
        }
    }
    assert!(!by(STRANGER, &["ps"]).run().with_status(0).stdout.contains("secret"));
    assert_contains(&by(OWNER, &["ps"]).run().with_status(0).stdout, "secret");

    let mut own = job_of(STRANGER, &daemon);
    let mut everywhere = by(STRANGER, &["--break-on-launch", "secret", "--json"]).start();
    everywhere.expect_record("ready");
    hung.perform(&["go on", "launch secret 1 0"]);
    own.send("launch secret 1 0");
    assert_eq!(everywhere.expect_record("stop")["pid"], own.pid());
    assert_eq!(everywhere.finish().with_status(0).each("runtime_load", "/pid"), [own.pid()]);
    let listing = as_user(STRANGER, Command::new("ls").arg(daemon.path("state/history"))).run();
    assert_contains(&listing.stderr, "Permission denied");
}

#[test]
fn rights_are_checked_again_at_each_use() {
    let daemon = daemon_for_users();
    let mut job = job_of(OWNER, &daemon);
    let mut trace = as_user(OWNER, daemon.client(&["trace", "--json"]).on(&job)).start();
    trace.expect_record("ready");
    job.perform(&["launch open 1 0"]);
    trace.expect_record("launch");
    job.perform(&["hide", "launch private 1 0"]);
    trace.expect_status("is no longer yours to trace");
    daemon.history_when(job.pid(), has_launches(2));
    let mut history = as_user(OWNER, &daemon.client(&["history", &job.id()]));
    error(&mut history);
    job.finish().with_status(0);
    daemon.history_when(job.pid(), has_ended);
    error(&mut history);
    assert_eq!(trace.finish().each("launch", "/kernel"), ["open"]);
}

#[test]
fn root_without_its_capabilities_or_in_another_namespace_gets_nothing() {
    let daemon = Daemon::started("");
    let job = daemon.start_job();
    let history = daemon.client(&["history", &job.id()]);
    for (wrapper, complaint) in [
        (&["setpriv", "--bounding-set=-all", "--inh-caps=-all"][..], "no history"),
        (&["unshare", "--user", "--map-root-user"], "no history"),
        (&["unshare", "--pid", "--fork"], "another PID namespace"),
    ] {
        let mut wrapped = Command::new(wrapper[0]);
        wrapped
            .args(&wrapper[1..])
            .arg("env")
            .args(history.get_args())
            .arg("--socket")
            .arg(daemon.path("socket"));
        assert_contains(&error(&mut wrapped), complaint);
    }
}

#[test]
fn requests_are_limited_in_form_size_rate_and_number() {
    let daemon = Daemon::started("");
    for (request, complaint) in [
        ("hello", "expected value"),
        (r#"{"request":"status"}"#, "missing field `protocol`"),
        (r#"{"protocol":2,"request":"status"}"#, "speaks protocol 1"),
        (r#"{"protocol":1,"request":"reboot"}"#, "unknown variant"),
        (&"[".repeat(1 << 15), "invalid type"),
        (&" ".repeat(1 << 16), "64 KiB at most"),
    ] {
        let answer = daemon.ask(request);
        assert_eq!(answer["error"]["kind"], "bad_request");
        assert_contains(answer["error"]["message"].as_str().unwrap(), complaint);
    }
    let connect = || UnixStream::connect(daemon.path("socket")).unwrap();
    let idle = [(); 70].map(|()| connect());
    assert_contains(&daemon.ask(STATUS).to_string(), "too many connections");
    drop(idle);
    wait_until("there is room again", || daemon.ask(STATUS)["reply"]["healthy"] == true);
    let mut socket = connect();
    socket.write_all(format!("{STATUS}\n").repeat(1000).as_bytes()).unwrap();
    assert!(
        BufReader::new(socket)
            .lines()
            .take(1000)
            .any(|line| line.unwrap().contains(r#""kind":"busy""#))
    );
    // A command waits for its turn.
    assert_contains(&error(&mut daemon.client(&["history", "1"])), "no history");
}
