//! Which processes have probes, and when.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Container, Daemon, Job, assert_contains, wait_until};

use crate::{error, has_launches, output, waits};

fn gdb_on(job: &Job) -> acctrace_tests::Running {
    let mut gdb = Command::new("gdb");
    gdb.args(["-q", "-nx", "-p", &job.id(), "-ex", "echo attached\\n", "-ex", "continue"]);
    let mut running = gdb.start();
    running.expect("attached");
    running
}

#[test]
fn a_fast_process_is_watched_in_windows_and_a_slow_one_always() {
    let daemon = Daemon::started("watch = 'budget'");
    let (mut fast, mut slow) = (daemon.start_job(), daemon.start_job());
    let mut changes = 0;
    wait_until("its code has lost the probe and got it back", || {
        fast.send("flat 2");
        changes += fast.expect("changes ")["changes ".len()..].parse::<u32>().unwrap();
        fast.expect("done");
        changes >= 3
    });
    slow.perform(&["launch slow 100 0"]);
    let history = daemon.history_when(fast.pid(), |it| it["gaps"].as_u64() > Some(1));
    assert!(history["estimated_launches"].as_u64() > history["launches"].as_u64(), "{history}");
    assert_eq!(history["kernels"][0]["kernel"], "fast");
    assert_contains(&output(&daemon, &["why", &fast.id()]), "~ marks an estimate");
    assert!(daemon.history_when(slow.pid(), has_launches(100))["estimated_launches"].is_null());
    wait_until("it has probes again at rest", || fast.has_probe());
}

#[test]
fn a_breakpoint_sees_a_launch_in_a_gap() {
    let daemon = Daemon::started("watch = 'budget'\nbudget = '0.01%'");
    let mut job = daemon.start_job();
    job.perform(&["launch burst 5000 0"]);
    wait_until("the probes are removed", || !job.has_probe());
    let mut debugger = daemon.client(&["--break-on-launch", "rare", "--json"]).on(&job).start();
    debugger.expect_record("ready");
    job.perform(&["launch burst 50000 0"]);
    job.send("launch rare 1 0");
    assert_eq!(debugger.expect_record("stop")["launch"]["kernel"], "rare");
    assert_contains(&debugger.finish().with_status(0).stderr, "using the daemon's probes");
    job.expect("done");
    wait_until("the gap goes on", || !job.has_probe());
}

#[test]
fn a_hang_that_begins_in_a_gap_is_found_and_a_rest_is_not() {
    let mut daemon = Daemon::started(
        "watch = 'budget'\nbudget = '0.1%'\n[[rule]]\non = 'wait'\nlonger_than = '1s'",
    );
    let (mut resting, mut hung) = (daemon.start_job(), daemon.start_job());
    for job in [&mut resting, &mut hung] {
        job.perform(&["sync 16"]);
        wait_until("the probes are removed", || {
            job.perform(&["launch burst 200 16"]);
            !job.has_probe()
        });
    }
    resting.perform(&["sync 16"]);
    hung.send("hang 16");
    assert_eq!(daemon.expect_record("rule")["pid"], hung.pid());
    let history = daemon.history_when(resting.pid(), |it| {
        let reopened_ns = it["last_gap"]["to_ns"].as_u64();
        reopened_ns.is_some_and(|then| it["time_ns"].as_u64() > Some(then + 1_000_000_000))
    });
    assert!(!waits(&history), "{history}");
}

#[test]
fn probes_stay_as_they_are_under_another_debugger() {
    let daemon = Daemon::started("watch = 'budget'\nbudget = '0.01%'");
    let mut job = daemon.start_job();
    let gdb = gdb_on(&job);
    job.perform(&["launch burst 5000 0"]);
    daemon.history_when(job.pid(), has_launches(5000));
    job.perform(&["launch burst 1 0"]);
    assert_eq!(daemon.history_when(job.pid(), has_launches(5001))["gaps"], 0);
    drop(gdb);
    wait_until("the probes are removed", || !job.has_probe());
}

#[test]
fn only_the_probes_under_a_debugger_outlast_the_daemon() {
    let mut daemon = Daemon::started("");
    let (mut debugged, mut other) = (daemon.start_job(), daemon.start_job());
    let gdb = gdb_on(&debugged);
    daemon.reload("watch = 'off'");
    assert!(debugged.has_probe());
    daemon.reload("");
    daemon.end_by(nix::sys::signal::Signal::SIGTERM);
    assert!(debugged.has_probe() && !other.has_probe());
    drop(gdb);
    wait_until("their keeper ends", || !debugged.has_probe());
}

#[test]
fn each_level_takes_effect_on_sighup() {
    let mut daemon = Daemon::started("");
    let mut job = daemon.start_job();
    daemon.reload("watch = 'loads'");
    wait_until("the probes are removed", || !job.has_probe());
    job.perform(&["launch unseen 1 0"]);
    assert_contains(&output(&daemon, &["history", &job.id()]), r#"watch = "loads""#);
    daemon.reload("watch = 'off'");
    assert_contains(&error(&mut daemon.client(&["history", &job.id()])), "no history");
    daemon.reload("watch = 'full'");
    assert!(job.has_probe());
    job.perform(&["launch seen 20000 0"]);
    assert_eq!(daemon.history_when(job.pid(), has_launches(20000))["gaps"], 0);
    daemon.reload("watch = 'off'");
    let text = output(&daemon, &["history", &job.id()]);
    assert!(text.contains("has not ended") && text.contains(r#"watch = "off""#), "{text}");
}

#[test]
fn a_process_is_chosen_by_its_container_or_its_cgroup() {
    let mut daemon = Daemon::default();
    let containers = [(); 3].map(|()| Container::start(&daemon.workshop));
    let cgroup = format!("kubepods-burstable-pod{}.slice", containers[1].pod_uid.replace('-', "_"));
    let config = format!(
        "watch = 'off'\n[[process]]\ncontainer = '{:.12}'\nwatch = 'full'\n[[process]]\ncgroup = '{cgroup}'\nwatch = 'full'",
        containers[0].id
    );
    std::fs::write(daemon.path("daemon.toml"), config).unwrap();
    let mut jobs = containers.each_ref().map(|it| Job::start(&mut it.command(&daemon.job)));
    daemon.start();
    assert_eq!(jobs.each_mut().map(Job::has_probe), [true, true, false]);
    jobs[0].perform(&["launch inside 1 0"]);
    let history = daemon.history_when(containers[0].pid_of("daemon_job"), has_launches(1));
    assert_eq!(
        (&history["container"], &history["pod"]),
        (&containers[0].id.clone().into(), &containers[0].pod.clone().into())
    );
}
