//! Containers, seen from the host.

use std::process::Command;

use acctrace_tests::{
    CommandExt as _, Container, Running, assert_contains, batch, binary, program_source,
};

use crate::{
    Fixture, PYTHON, expect_load, has_probes, interrupt, trace, trace_to_the_end, waiting, watching,
};

/// Returns the waiting program, and its pid on the host.
fn lives_in(container: &Container, fixture: &Fixture, steps: &str) -> (Running, u32) {
    let target = waiting(&mut fixture.with_steps(container.command(&fixture.program), steps));
    (target, container.pid_of("lives"))
}

#[test]
fn a_process_in_a_container_has_the_hosts_pid() {
    let fixture = Fixture::new();
    let container = Container::start(&fixture.workshop);
    // The host has no file at this path.
    container.command("cp").arg(&fixture.library).arg("/libcuda.so.1").run().with_status(0);
    let (target, pid) = lives_in(&container, &fixture, "wait exec open=/libcuda.so.1 launch=3");
    let run = trace_to_the_end(target, pid);
    assert_eq!(fixture.launchers(&run), [pid; 3]);
    assert_eq!(run.each("runtime_load", "/late"), [false]);
}

#[test]
fn a_container_is_followed_until_it_is_empty() {
    let fixture = Fixture::new();
    let (mut chosen, other) =
        (Container::start(&fixture.workshop), Container::start(&fixture.workshop));
    let (mut first, first_pid) = lives_in(&chosen, &fixture, "open=LIB wait launch=2");
    let (mut neighbour, neighbour_pid) = lives_in(&other, &fixture, "open=LIB wait launch=5 wait");
    let mut tracer = watching(&mut trace(&["--container", &chosen.id[..12]]));
    neighbour.send("");
    neighbour.expect("ready");
    assert!(has_probes(first_pid) && !has_probes(neighbour_pid));
    first.finish().with_status(0);

    let (mut joiner, joiner_pid) = lives_in(&chosen, &fixture, "open=LIB wait launch=3");
    expect_load(&mut tracer, joiner_pid);
    joiner.finish().with_status(0);
    chosen.stop();
    let run = tracer.finish().with_status(0);
    fixture.assert_counts(&run, 2, 5);
    assert_eq!(
        run.each("launch", "/pid"),
        [first_pid, first_pid, joiner_pid, joiner_pid, joiner_pid]
    );
    assert_eq!(run.each("container_exit", "/container"), [&*chosen.id]);
}

#[test]
fn a_container_stops_at_a_launch() {
    let fixture = Fixture::new();
    let container = Container::start(&fixture.workshop);
    let (mut target, pid) = lives_in(&container, &fixture, "open=LIB wait launch=1");
    let id = format!("containerd://{}", container.id);
    let mut debugger = watching(batch(&fixture.kernel, &[]).args(["--container", &id]));
    target.finish().with_status(0);
    assert_eq!(debugger.finish().with_status(0).each("stop", "/pid"), [pid]);
}

#[test]
fn python_workers_in_a_container_are_counted() {
    let fixture = Fixture::new();
    let script = fixture.workshop.path("workers.py");
    std::fs::copy(program_source("workers.py"), &script).unwrap();
    let mut container = Container::start(&fixture.workshop);
    let mut target = waiting(container.command(PYTHON).arg(script).arg("spawn"));
    let mut tracer = watching(&mut trace(&["--container", &container.id]));
    target.finish().with_status(0);
    container.stop();
    assert_eq!(tracer.finish().with_status(0).each("launch", "/kernel"), ["idle"; 15]);
}

#[test]
fn an_id_that_names_no_one_container_is_explained() {
    let fixture = Fixture::new();
    let prefix = format!("acc{:09}", std::process::id());
    let twins = [0, 1]
        .map(|digit| Container::with_id_prefix(&fixture.workshop, &format!("{prefix}{digit}")));
    let error = |id: &str| trace(&["--container", id]).run().with_status(1).stderr;
    assert_contains(&error(&format!("{prefix}2")), "no running container has an id that starts");
    assert_contains(&error("my-trainer"), "'my-trainer' is not a container id");
    assert_contains(&error(""), "docker ps");
    let ambiguous = error(&prefix);
    twins.iter().for_each(|twin| assert_contains(&ambiguous, &twin.id[..16]));
    trace(&["--container", &prefix, "-p", "1"]).run().with_status(2);
}

/// One file is mapped on the host and in three containers. Returns the links that were added for
/// the containers.
fn links_for_containers(fixture: &Fixture, tracer: &mut Command) -> usize {
    let containers = [(); 3].map(|()| Container::start(&fixture.workshop));
    let on_host = waiting(&mut fixture.lives("open=LIB wait launch=2"));
    let mut tracer = watching(tracer);
    let links = tracer.links();
    let mut targets = vec![(on_host.pid(), on_host)];
    for container in &containers {
        let (target, pid) = lives_in(container, fixture, "open=LIB wait launch=2");
        expect_load(&mut tracer, pid);
        targets.push((pid, target));
    }
    let added = tracer.links().saturating_sub(links);
    let mut expected = Vec::new();
    for (pid, mut target) in targets {
        target.finish().with_status(0);
        expected.extend([pid; 2]);
    }
    expected.sort();
    assert_eq!(fixture.launchers(&interrupt(tracer)), expected);
    added
}

#[test]
fn containers_of_one_image_share_one_link() {
    assert_eq!(links_for_containers(&Fixture::host_wide(), &mut trace(&[])), 0);
}

#[test]
fn where_page_frames_are_hidden_each_process_has_its_own_link() {
    let mut tracer = Command::new("setpriv");
    tracer
        .args(["--bounding-set=-sys_admin", "env", "--default-signal"])
        .arg(binary())
        .args(["trace", "--json"]);
    assert!(links_for_containers(&Fixture::host_wide(), &mut tracer) >= 3);
}

#[test]
fn a_file_that_was_copied_up_is_probed_in_its_layer() {
    let fixture = Fixture::host_wide();
    let newer = fixture.workshop.cuda_stand_in_linked("newer", &["-O0"]);
    let container = Container::start(&fixture.workshop);
    let (mut old, old_pid) = lives_in(&container, &fixture, "open=LIB wait launch=2");
    container.command("cp").args([&newer, &fixture.library]).run().with_status(0);
    let steps = "name=second open=LIB wait launch=3";
    let mut new = waiting(&mut fixture.with_steps(container.command(&fixture.program), steps));
    let mut expected = [vec![old_pid; 2], vec![container.pid_of("second"); 3]].concat();
    let tracer = watching(&mut trace(&[]));
    old.finish().with_status(0);
    new.finish().with_status(0);
    expected.sort();
    assert_eq!(fixture.launchers(&interrupt(tracer)), expected);
}

#[test]
fn a_file_whose_layer_is_out_of_reach_is_reported() {
    let fixture = Fixture::new();
    let container = Container::start(&fixture.workshop);
    let (_target, pid) = lives_in(&container, &fixture, "open=LIB wait");
    container.command("touch").arg(&fixture.library).run().with_status(0);
    std::fs::remove_file(&fixture.library).unwrap();
    let run = trace(&["-p", &pid.to_string()]).run().with_status(1);
    assert_contains(&run.stderr, "changed on an overlay mount after it was mapped");
}
