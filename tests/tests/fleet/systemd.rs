//! The unit, its notifications and its capabilities.

use std::{fs, os::unix::net::UnixDatagram, process::Command, time::Duration};

use acctrace_tests::{CommandExt as _, Daemon, Job, Workshop, acctrace, as_user, binary};
use nix::sys::signal::Signal;

use crate::{capabilities, deployed};

#[test]
fn systemd_and_the_daemon_accept_their_files() {
    let (workshop, unit) =
        (Workshop::default(), fs::read_to_string(deployed("acctrace.service")).unwrap());
    let file = workshop.path("acctrace.service");
    fs::write(&file, unit.replace("/usr/bin/acctrace", binary().to_str().unwrap())).unwrap();
    let verified = Command::new("systemd-analyze").arg("verify").arg(&file).run().with_status(0);
    assert!(!verified.stderr.contains("acctrace.service"), "{}", verified.stderr);
    // On its scale, up to 5.0 is "OK".
    Command::new("systemd-analyze")
        .args(["security", "--offline=true", "--threshold=45"])
        .arg(file)
        .run()
        .with_status(0);
    acctrace(&["daemon", "--check", "--config"]).arg(deployed("daemon.toml")).run().with_status(0);
}

#[test]
fn readiness_reloads_and_the_watchdog_are_told() {
    let mut daemon = Daemon::default();
    let manager = UnixDatagram::bind(daemon.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(40))).unwrap();
    daemon.wrapper = vec![
        format!("NOTIFY_SOCKET={}", daemon.path("notify").display()),
        "WATCHDOG_USEC=3000000".into(),
    ];
    let expect = |state: &str| {
        let mut message = [0; 256];
        while !manager.recv(&mut message).map(|_| message.starts_with(state.as_bytes())).unwrap() {}
    };
    daemon.configure("");
    daemon.start();
    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(expect);
    daemon.reload("");
    ["RELOADING=1", "READY=1"].into_iter().for_each(expect);
    daemon.signal(Signal::SIGTERM);
    expect("STOPPING=1");
    daemon.finish().with_status(0);
}

/// Whether another user's job is recorded with its names, saved by a rule, and stopped by its owner.
fn works_with(capabilities: &[String]) -> bool {
    let mut daemon = Daemon::default();
    let set = String::from_iter(capabilities.iter().map(|it| format!(",+{}", it.to_lowercase())));
    daemon.wrapper = vec![
        "setpriv".into(),
        "--no-new-privs".into(),
        "--inh-caps=-all".into(),
        format!("--bounding-set=-all{set}"),
    ];
    daemon.configure("[[rule]]\non = 'error'\naction = 'snapshot'");
    let mut job = Job::start(&mut as_user(4000, Command::new(&daemon.job).arg("old")));
    daemon.publish_binary();
    let mut running = daemon.command().start();
    if !running.expect_status("acctrace: ").contains("the daemon is ready") || !job.has_probe() {
        return false;
    }
    job.perform(&["launch old 1 0", "fail 0"]);
    let firing = running.expect_record("rule");
    if firing["last_kernel"] != "old" || firing["snapshot"].is_null() {
        return false;
    }
    let mut debugger =
        as_user(4000, daemon.client(&["--break-on-launch", "old", "--json", "--batch"]).on(&job))
            .start();
    debugger.expect_record("ready");
    job.perform(&["launch old 1 0"]);
    let run = debugger.finish().with_status(0);
    run.stderr.contains("using the daemon's probes") && run.each("stop", "/pid") == [job.pid()]
}

#[test]
fn the_units_capabilities_are_enough_and_each_is_needed() {
    let all = capabilities();
    assert!(works_with(&all));
    for left_out in &all {
        assert!(
            !works_with(&Vec::from_iter(all.iter().filter(|it| *it != left_out).cloned())),
            "{left_out}"
        );
    }
}
