//! `--exclude`.

use std::process::Command;

use acctrace_tests::{CommandExt as _, Running, Runtime, wait_until};

use crate::{Fixture, expect_load, has_probes, interrupt, trace, waiting, watching};

fn step(target: &mut Running) {
    target.send("");
    target.expect("ready");
}

#[test]
fn excluded_processes_meet_no_probe_host_wide() {
    let fixture = Fixture::host_wide();
    let steps = "open=LIB wait launch=3 wait";
    // Longer than a short name can be.
    let name = "checkpointed-with-criu";
    std::fs::hard_link(&fixture.program, fixture.workshop.path(name)).unwrap();
    let named = || fixture.with_steps(Command::new(fixture.workshop.path(name)), steps);
    let (by_pid, by_name) = (waiting(&mut fixture.lives(steps)), waiting(&mut named()));
    let mut tracer =
        watching(&mut trace(&["--exclude", &by_pid.pid().to_string(), "--exclude", name]));
    let (later, mut traced) = (waiting(&mut named()), waiting(&mut fixture.lives(steps)));
    expect_load(&mut tracer, traced.pid());
    step(&mut traced);
    assert!(has_probes(traced.pid()));
    for mut excluded in [by_pid, by_name, later] {
        step(&mut excluded);
        assert!(!has_probes(excluded.pid()));
    }
    assert_eq!(fixture.launchers(&interrupt(tracer)), [traced.pid(); 3]);
}

#[test]
fn the_children_of_an_excluded_process_are_traced() {
    let fixture = Fixture::new();
    let mut target = waiting(&mut fixture.lives("open=LIB wait launch=1 fork wait launch=3 end"));
    let mut tracer = watching(trace(&["--exclude", &target.pid().to_string()]).on(&target));
    step(&mut target);
    assert_ne!(tracer.expect_record("runtime_load")["pid"], target.pid());
    assert!(!has_probes(target.pid()));
    target.finish().with_status(0);
    fixture.assert_counts(&tracer.finish().with_status(0), 1, 3);
}

#[test]
fn an_excluded_program_below_a_command_is_left_out() {
    let fixture = Fixture::new();
    let steps = fixture.workshop.program("steps", Runtime::CudaStandIn);
    let script = format!(r#"{} relu; exec "$0" "$@""#, steps.display());
    let mut command = trace(&["--exclude", "steps"]);
    command.launching("sh".as_ref(), &["-c", &script]).arg(&fixture.program);
    let run = fixture.with_steps(command, "open=LIB launch=3").run().with_status(0);
    // There may be a warning too: a process that has gone no longer tells its name.
    assert_eq!(run.each("runtime_load", "/process"), ["lives"]);
    assert_eq!(run.each("launch", "/kernel"), [&*fixture.kernel; 3]);
}

#[test]
fn a_process_that_takes_an_excluded_name_loses_its_probes() {
    let fixture = Fixture::new();
    let mut target =
        waiting(&mut fixture.lives("open=LIB wait launch=2 name=spared wait launch=3"));
    let mut tracer = watching(trace(&["--exclude", "spared"]).on(&target));
    step(&mut target);
    wait_until("the probes are gone", || tracer.links() == 0);
    target.finish().with_status(0);
    fixture.assert_counts(&tracer.finish().with_status(0), 1, 2);
}
