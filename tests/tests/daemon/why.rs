//! Hangs and crashes, explained.

use std::{fs, os::unix::fs::symlink, process::Command};

use acctrace_tests::{CommandExt as _, Daemon, Job, assert_contains, line_of, program_source};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{error, has_ended, has_launches, output, waits};

/// The daemon is configured for it, and not started.
fn pocl_service(daemon: &Daemon) -> Job {
    let python = daemon.path("python");
    symlink("/usr/bin/python3", &python).unwrap();
    daemon.configure(&format!("[[process]]\nname = {python:?}\nwatch = 'budget'"));
    Job::start(Command::new(python).arg(program_source("daemon/service.py")))
}

fn the_wait() -> String {
    format!("service.py:{}", line_of("daemon/service.py", "# the wait"))
}

#[test]
fn an_older_service_hangs_in_an_endless_kernel() {
    let mut daemon = Daemon::default();
    let mut service = pocl_service(&daemon);
    daemon.start();
    service.send("endless");
    daemon.history_when(service.pid(), waits);
    let text = output(&daemon, &["why", &service.id()]);
    for part in [
        "has waited",
        "in clFinish",
        &the_wait(),
        "Suspects: 1 launch",
        "  endless  work-items 1x1x1",
    ] {
        assert_contains(&text, part);
    }
    assert!(text.lines().count() <= 24, "{text}");
    assert!(!service.is_traced());
}

#[test]
fn without_a_daemon_the_stacks_tell_what_they_can() {
    let daemon = Daemon::default();
    let mut service = pocl_service(&daemon);
    service.send("endless");
    let mut text = String::new();
    acctrace_tests::wait_until("the kernel runs", || {
        text = output(&daemon, &["why", &service.id()]);
        text.contains("computes in _pocl_kernel_endless")
    });
    assert_contains(&text, &the_wait());
    assert_contains(&text, "No history: no daemon is running");
    assert_contains(&error(&mut daemon.client(&["why", "4194300"])), "no process 4194300");
}

#[test]
fn a_crashed_services_last_launches_outlast_the_daemon() {
    let mut daemon = Daemon::default();
    let mut service = pocl_service(&daemon);
    daemon.start();
    service.perform(&["scale", "scale shift"]);
    daemon.history_when(service.pid(), has_launches(3));
    service.perform(&["scale"]);
    service.send("crash");
    daemon.history_when(service.pid(), has_ended);
    service.wait();
    let is_saved = |file| fs::read_to_string(file).is_ok_and(|it| it.contains("SIGSEGV"));
    acctrace_tests::wait_until("it is saved", || daemon.files("history").into_iter().any(is_saved));
    daemon.end_by(Signal::SIGKILL);
    daemon.start();
    let text = output(&daemon, &["why", &service.id()]);
    for part in [
        "crashed with SIGSEGV",
        "Suspects: 1 launch",
        "  shift  work-items",
        "Last good sync: clFinish",
    ] {
        assert_contains(&text, part);
    }
    assert_contains(&output(&daemon, &["history", &service.id()]), "         3  scale");
}

fn ranks<const N: usize>(daemon: &Daemon) -> [Job; N] {
    let start = |rank: usize| Job::start(Command::new(&daemon.job).env("RANK", rank.to_string()));
    std::array::from_fn(|rank| daemon.await_probes(start(rank)))
}

#[test]
fn the_rank_that_missed_a_collective_is_named_live_and_from_files() {
    let daemon = Daemon::started("");
    let mut jobs = ranks::<4>(&daemon);
    for (rank, job) in jobs.iter_mut().enumerate() {
        job.perform(&["launch ncclDevKernel_AllReduce 5 0", "sync 0", "launch gemm 1 0"]);
        job.perform(&[if rank == 2 {
            "launch top_k 1 0"
        } else {
            "launch ncclDevKernel_AllReduce 1 0"
        }]);
        job.send("hang 0");
        daemon.history_when(job.pid(), waits);
    }
    let ids = jobs.each_ref().map(Job::id);
    let launcher = Command::new("sleep").arg("600").start();
    let text =
        daemon.client(&["why", &launcher.pid().to_string()]).args(&ids).run().with_status(0).stdout;
    let verdict = "Rank 2 has diverged: it has launched 5 collectives, while each of 3 others has \
                   launched 6 collectives. Its last kernel is top_k.";
    assert_contains(&text, verdict);
    assert_contains(&text, &format!("job.c:{}", line_of("daemon/job.c", "/* the sync */")));

    let files = ["a.json", "b.json", "c.json"].map(|name| daemon.path(name));
    fs::write(&files[0], output(&daemon, &["why", "--json", &ids[0], &ids[2]])).unwrap();
    fs::write(&files[1], output(&daemon, &["history", "--json", &ids[1]])).unwrap();
    let mut other_host = daemon.client(&["why", "--json", &ids[3]]).run().records().remove(0);
    other_host["host"] = json!("node2");
    fs::write(&files[2], format!("\u{feff}[{other_host:#}]")).unwrap();
    let text = daemon.client(&["why"]).args(&files).run().with_status(0).stdout;
    assert_contains(&text, verdict);
    assert_contains(&text, "node2");
    let saved = daemon.client(&["why", "--json"]).args(&files).run().with_status(0);
    assert_eq!(saved.each("divergence", "/diverged/0/last_kernel"), ["top_k"]);

    for (content, complaint) in [
        ("{\"type\":\"why\",\"pid\":", "is damaged"),
        ("", "has no report"),
        (r#"{"type":"why","version":2}"#, "upgrade acctrace"),
    ] {
        fs::write(&files[0], content).unwrap();
        assert_contains(&error(daemon.client(&["why"]).args(&files)), complaint);
    }
}

#[test]
fn of_two_ranks_the_one_that_is_waited_for_or_failed_first_is_named() {
    let daemon = Daemon::started("");
    let mut jobs = ranks::<2>(&daemon);
    let ids = jobs.each_ref().map(Job::id);
    let why = || output(&daemon, &["why", "--no-stop", &ids[0], &ids[1]]);
    assert_contains(&why(), "No rank stands out");
    jobs[0].send("hang 0");
    daemon.history_when(jobs[0].pid(), waits);
    assert_contains(&why(), "Rank 1 has diverged: it does not wait");
    jobs[0].perform(&["go on", "fail 0"]);
    jobs[1].send("crash");
    daemon.history_when(jobs[1].pid(), has_ended);
    assert_contains(&why(), "Rank 0 has diverged: it got CUDA_ERROR_ILLEGAL_ADDRESS");
}

#[test]
fn ranks_that_die_waiting_are_not_blamed_for_it() {
    let daemon = Daemon::started("");
    let mut jobs = ranks::<3>(&daemon);
    for job in &mut jobs[..2] {
        job.send("hang 0");
        daemon.history_when(job.pid(), waits);
        job.signal(Signal::SIGABRT);
        daemon.history_when(job.pid(), has_ended);
    }
    let run = daemon.client(&["why", "--json"]).args(jobs.iter().map(Job::id)).run().with_status(0);
    assert_eq!(run.each("divergence", "/diverged/0/rank"), [2]);
}
