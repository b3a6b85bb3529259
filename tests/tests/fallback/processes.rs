//! Libraries, threads and processes that come and go.

use acctrace_tests::{CommandExt as _, Finished, Runtime, wait_until};
use nix::sys::signal::Signal;

use crate::{User, counted, fallen_back};

/// How many launches each process has made, in order of first appearance.
fn launches_by_process(run: &Finished) -> Vec<usize> {
    let pids = run.each("launch", "/pid");
    let firsts = pids.iter().enumerate().filter(|(index, pid)| !pids[..*index].contains(pid));
    firsts.map(|(_, pid)| pids.iter().filter(|each| *each == pid).count()).collect()
}

#[test]
fn loads_forks_and_execs() {
    let user = User::with("lives", Runtime::None);
    for (steps, loads, launches) in [
        ("OPEN launch=1 close OPEN launch=2 close OPEN launch=3", 3, &[6][..]),
        ("OPEN mOPEN launch=2", 2, &[4]),
        ("OPEN launch=1 fork launch=2 end fork launch=3 end", 3, &[1, 2, 3]),
        ("OPEN launch=1 vfork OPEN launch=2 end launch=3", 2, &[4, 2]),
        ("spawn OPEN launch=2 end spawn OPEN launch=1 exec OPEN launch=4 end", 3, &[2, 5]),
        ("OPEN threads", 1, &[240]),
    ] {
        let run = user.trace("", &steps.replace("OPEN", &user.open()));
        assert_eq!(launches_by_process(&run), launches, "{steps}");
        assert_eq!(run.each("runtime_load", "/late"), vec![false; loads], "{steps}");
        assert_eq!(
            run.each("exit", "/pid").len(),
            launches.len() + usize::from(steps.starts_with("spawn"))
        );
        assert!(run.each("launch", "/kernel").iter().all(|kernel| kernel == "matmul"));
    }
}

#[test]
fn an_exec_by_another_thread_and_a_main_thread_that_ends() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let run = user.trace("", "one :thread two :exec three :thread four");
    assert_eq!(run.each("launch", "/kernel"), ["one", "two", "three", "four"]);
}

#[test]
fn all_at_once_and_nothing_is_missed() {
    let (user, second) = User::restless();
    let mut tracer = user.acctrace("trace --json").launching(&user.program, &[&second]).start();
    for _ in 0..10 {
        tracer.send("ping");
        tracer.expect("pong");
    }
    let run = fallen_back(tracer.finish().with_status(0));
    assert_eq!(run.each("launch", "/pid").len(), counted(&run));
}

#[test]
fn a_pid_stands_for_present_and_future_descendants() {
    let user = User::with("lives", Runtime::None);
    let steps = format!("fork {} wait launch=2 end spawn {0} launch=3 end", user.open());
    let mut target = user.service(&steps);
    let mut tracer = user.attach("trace --json", &target);
    target.finish().with_status(0);
    let run = fallen_back(tracer.finish().with_status(0));
    assert_eq!(launches_by_process(&run), [2, 3]);
    assert_eq!(run.each("runtime_load", "/late"), [true, false]);
}

#[test]
fn an_excluded_process_is_not_traced_and_its_children_are() {
    let user = User::with("lives", Runtime::None);
    let steps =
        format!("{} name=spared wait launch=1 fork name=wanted wait launch=2 end", user.open());
    let mut target = user.service(&steps);
    let mut tracer = user.attach("trace --json --exclude spared", &target);
    assert!(!target.is_traced());
    target.send("");
    assert_eq!(tracer.expect_record("runtime_load")["process"], "wanted");
    assert!(!target.is_traced());
    target.finish().with_status(0);
    assert_eq!(launches_by_process(&fallen_back(tracer.finish().with_status(0))), [2]);
}

#[test]
fn a_process_that_takes_an_excluded_name_is_let_go() {
    let user = User::with("lives", Runtime::None);
    let mut target =
        user.service(&format!("{} wait launch=1 name=spared wait launch=2", user.open()));
    let mut tracer = user.attach("trace --json --exclude spared", &target);
    assert!(target.is_traced());
    target.send("");
    wait_until("it is let go", || !target.is_traced());
    target.finish().with_status(0);
    assert_eq!(launches_by_process(&tracer.finish().with_status(0)), [1]);
}

#[test]
fn a_commands_death_is_reported_as_it_was() {
    let user = User::with("steps", Runtime::CudaStandIn);
    for (end, status) in [(":exit=7", 7), (":abort", 128 + Signal::SIGABRT as i32)] {
        let run = user.acctrace("trace --json").launching(&user.program, &["matmul", end]).run();
        assert_eq!(run.with_status(status).each("launch", "/kernel"), ["matmul"]);
    }
}
