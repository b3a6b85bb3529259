//! What is remembered of a process.

use acctrace_tests::{CommandExt as _, Daemon, assert_contains};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{error, has_ended, has_launches, output, waits};

#[test]
fn a_good_sync_clears_the_suspects_of_its_stream_alone() {
    let daemon = Daemon::started("[history]\nlaunches = 4");
    let mut job = daemon.start_job();
    job.perform(&[
        "launch first 3 16",
        "launch other 2 32",
        "sync 16",
        "launch second 6 16",
        "fail 16",
    ]);
    let history = daemon.history_when(job.pid(), |it| it["last_error"].is_object());
    assert_eq!(history["launches"], 11);
    assert_eq!(
        history["kernels"][0],
        json!({"kernel": "second", "launches": 6, "estimated_launches": null})
    );
    let [first, second] = [0, 1].map(|at| &history["streams"][at]);
    assert_eq!([&first["stream"], &first["launches"], &first["suspects"]], [16, 9, 6]);
    assert_eq!([&second["stream"], &second["launches"], &second["suspects"]], [32, 2, 2]);
    assert_eq!(first["recent"].as_array().unwrap().len(), 4);
    assert_eq!(first["recent"][3]["grid"], json!([2, 3, 5]));
    assert_eq!(history["last_good_sync"]["stream"], 16);
    assert_eq!(history["last_error"]["error"], "CUDA_ERROR_ILLEGAL_ADDRESS");
    assert_eq!(history["waits"], json!([]));

    let text = output(&daemon, &["history", &job.id()]);
    assert_contains(&text, "Last error: CUDA_ERROR_ILLEGAL_ADDRESS from cuStreamSynchronize");
    assert_contains(&text, "second (4 times)  grid 2x3x5 block 7x1x1");
    assert!(!job.is_traced());
}

#[test]
fn a_wait_is_shown_while_it_lasts() {
    let daemon = Daemon::started("");
    let mut job = daemon.start_job();
    job.perform(&["launch stuck 1 16"]);
    job.send("hang 16");
    let wait = &daemon.history_when(job.pid(), waits)["waits"][0];
    assert_eq!((&wait["api"], &wait["tid"]), (&json!("cuStreamSynchronize"), &json!(job.pid())));
    let listed = daemon.client(&["ps", "--json"]).run().with_status(0).records();
    let own = &listed.iter().find(|it| it["pid"] == job.pid()).unwrap()["daemon"];
    assert!(own["last_kernel"] == "stuck" && own["waiting_ns"].is_u64(), "{own}");
    job.perform(&["go on"]);
    daemon.history_when(job.pid(), |it| !waits(it) && it["streams"][0]["suspects"] == 0);
}

#[test]
fn each_end_is_told_apart() {
    let daemon = Daemon::started("");
    for (last, ending) in [
        ("exit 3", "exited with status 3"),
        ("crash", "crashed with SIGSEGV"),
        ("hang 0", "was killed by SIGKILL"),
    ] {
        let mut job = daemon.start_job();
        job.perform(&["launch last 1 0"]);
        job.send(last);
        if last == "hang 0" {
            job.expect("hanging");
            job.signal(Signal::SIGKILL);
        }
        let history = daemon.history_when(job.pid(), has_ended);
        assert_eq!(waits(&history), last == "hang 0");
        assert_contains(&output(&daemon, &["history", &job.id()]), ending);
    }
}

#[test]
fn names_stay_text_and_their_number_is_bounded() {
    let daemon = Daemon::started("");
    let mut job = daemon.start_job();
    (0..600).for_each(|number| job.perform(&[&format!("launch k{number} 1 {number}")]));
    job.perform(&["launch \x1b[2J\" 1 0"]);
    let history = daemon.history_when(job.pid(), has_launches(601));
    assert_eq!(history["kernels"].as_array().unwrap().len(), 513);
    assert_eq!(
        (&history["kernels"][0]["kernel"], &history["kernels"][0]["launches"]),
        (&json!("<other kernels>"), &json!(89))
    );
    assert_eq!(history["streams"].as_array().unwrap().len(), 16);
    for command in ["history", "why"] {
        assert_contains(&output(&daemon, &[command, &job.id()]), r#"\u{1b}[2J""#);
    }
}

#[test]
fn the_lack_of_a_daemon_or_a_history_is_explained() {
    let mut daemon = Daemon::default();
    assert_contains(&error(&mut daemon.client(&["history", "1"])), "start 'acctrace daemon'");
    daemon.configure("");
    daemon.start();
    assert_contains(&error(&mut daemon.client(&["history", "1"])), "no history of process 1;");
}
