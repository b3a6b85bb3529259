//! Breakpoints, steps, watches and faults.

use std::os::unix::process::ExitStatusExt as _;

use super::*;

fn all_work_items(grid: Triple, size: Triple) -> Vec<(Triple, Triple)> {
    let block = |block| points(size).into_iter().map(move |thread| (block, thread));
    points(grid).into_iter().flat_map(block).collect()
}

#[test]
fn each_work_item_of_four_workers_hits_a_line_once() {
    for marker in ["after barrier", "sums loop"] {
        let mut session = Session::entered("sums,3");
        session.break_at(marker, "");
        assert_eq!(session.all_stops(), all_work_items([4, 1, 1], [8, 1, 1]), "{marker}");
    }
}

#[test]
fn a_barrier_under_a_condition_hides_no_work_item() {
    let everyone = all_work_items([2, 1, 1], [3, 2, 1]);
    for (n, marker) in [(3, "maybe stores"), (3, "maybe ends"), (1, "maybe ends")] {
        let mut session = Session::entered(&format!("maybe,{n}"));
        session.break_at(marker, "");
        assert_eq!(session.all_stops(), everyone, "{marker} with {n}");
    }
    let mut session = Session::entered("maybe,3");
    session.ok("break maybe");
    assert_eq!(session.all_stops(), everyone[1..]);
}

#[test]
fn a_filter_in_a_loop_loses_no_hit() {
    let mut session = Session::entered("shapes,2,4,3,2");
    session.break_at("in loop", "thread 1,2,1");
    let twice = points([3, 2, 2]).into_iter().flat_map(|block| [(block, [1, 2, 1]); 2]);
    assert_eq!(session.all_stops(), Vec::from_iter(twice));
}

#[test]
fn breakpoints_reach_code_that_is_loaded_later() {
    let mut session = Session::entered("sums,3 finish shapes,3,2,1,1 finish shapes,3,3,1,1");
    session.all_ok(&["break shapes block 1,1,1 thread 1"]);
    for width in ["2", "3"] {
        session.go("continue", "breakpoint");
        session.assert_at("shapes begins");
        assert_eq!(session.print("blockDim.x"), width);
    }
    session.finish();
}

#[test]
fn steps_stay_with_their_work_item_across_barriers() {
    let mut session = Session::entered("sums,3");
    session.run_to("before barrier", "block 3 thread 1");
    let rounds = ["sums loop", "sums test", "sums adds"].repeat(2);
    let last_round = ["sums loop", "sums test", "sums loop", "sums asks", "sums ends"];
    for marker in [&["after barrier"], &rounds[..], &last_round].concat() {
        session.go("next", "step");
        session.assert_at(marker);
        assert_eq!(session.place(), ([3, 0, 0], [1, 0, 0]));
    }
    assert_eq!([session.print("first"), session.print("next")], ["244", "260"]);
    session.go("next", "lane_exited");
    session.finish();
}

#[test]
fn steps_follow_both_copies_around_a_conditional_barrier() {
    for thread in [[0, 0, 0], [1, 1, 0]] {
        let mut session = Session::entered("maybe,3");
        session.run_to("maybe begins", &format!("block 1 thread {}", text(thread)));
        let first = line_of(KERNELS, "maybe begins");
        for line in [1, 2, 3, 5, 7].map(|offset| first + offset) {
            session.go("next", "step");
            assert_eq!(session.stop["frame"]["line"], line);
            assert_eq!(session.place(), ([1, 0, 0], thread));
        }
        session.finish();
    }
}

#[test]
fn a_step_starts_a_work_item_and_enters_a_call() {
    let mut session = Session::entered("shapes,3,4,3,2");
    session.ok("focus thread 2,1,1");
    session.go("next", "step");
    session.assert_at("shapes begins");
    assert_eq!(session.print("n"), "3");
    session.go("next 6", "step");
    session.assert_at("in loop");
    session.go("step", "step");
    session.assert_at("in callee");
    assert_eq!((session.place().1, session.print("value")), ([2, 1, 1], "40303".into()));
    session.finish();
}

#[test]
fn a_step_goes_on_after_other_work_items_fail_a_condition() {
    let mut session = Session::entered("sums,3");
    session.run_to("before barrier", "block 0 thread 2");
    session.break_at("before barrier", "if me == 100");
    session.go("next", "step");
    session.assert_at("after barrier");
    assert_eq!(session.place().1, [2, 0, 0]);
    session.finish();
}

#[test]
fn a_step_passes_pocls_handler_of_a_division_by_zero() {
    let mut session = Session::entered("divides,3");
    session.assert_at("divides by zero");
    session.go("next", "step");
    session.assert_at("divides ends");
    assert_eq!(session.place(), ([0; 3], [0; 3]));
    session.finish();
}

#[test]
fn a_watch_names_the_work_item_that_wrote() {
    let mut session = Session::entered("sums,3");
    session.ok("watch out[21]");
    assert_eq!(session.all_stops(), [([2, 0, 0], [5, 0, 0])]);
}

#[test]
fn a_watch_of_local_memory_ignores_the_workers_next_blocks() {
    let mut session = Session::entered_with(&[("POCL_MAX_PTHREAD_COUNT", "1")], "sums,3");
    session.run_to("after barrier", "block 0 thread 0");
    session.ok("watch scratch[1]");
    assert_eq!(session.all_stops(), [([0, 0, 0], [1, 0, 0]); 2]);
}

#[test]
fn a_fault_stops_at_its_work_item_and_then_takes_its_course() {
    for settings in [&[][..], &[BASIC]] {
        let mut session = Session::entered_with(settings, "faults,3");
        session.go("continue", "fault");
        session.assert_at("faults here");
        assert_eq!((session.place().1, session.print("me")), ([5, 0, 0], "5".into()));
        assert_contains(&session.stop.to_string(), "SIGSEGV");
        assert_eq!(session.states()[1], ("faulted".into(), 1));
        session.send("detach");
        let status = session.wait();
        assert_eq!((status.code(), status.signal()), (Some(128 + 11), None));
    }
}

#[test]
fn attaching_finds_the_work_items_that_are_running() {
    let bench = Bench::new();
    let mut command = Command::new(&bench.program);
    bench.prepare(&mut command).arg(program_source(KERNELS)).arg("spins,0");
    let mut program = command.env("POCL_EXTRA_BUILD_FLAGS", "-g -cl-opt-disable").start();
    program.expect("queued");
    let attach = || acctrace(&["attach", &program.pid().to_string(), "--json"]);
    let spinning = |prompt: &mut Prompt| {
        prompt.ok("target device");
        let rows = prompt.ok("info lanes")["value"]["lanes"].take();
        let is_spinning = |it: &&Value| it["state"] == "active" && it["from"]["thread"][0] == 5;
        rows.as_array().unwrap().iter().filter(is_spinning).count()
    };
    acctrace_tests::wait_until("all blocks spin", || {
        let mut prompt = Prompt::at_first_stop(&mut attach());
        let are_all_there = spinning(&mut prompt) == 4;
        for block in (0..4).filter(|_| are_all_there) {
            prompt.ok(&format!("focus block {block} thread 5"));
            let frames = prompt.ok("bt")["value"]["frames"].as_array().unwrap().len();
            prompt.ok(&format!("frame {}", frames - 1));
            assert_eq!(prompt.print("id"), (8 * block + 5).to_string());
            prompt.ok("set var out[id] = 1");
        }
        prompt.send("detach");
        prompt.finish().with_status(0);
        are_all_there
    });
    assert_contains(&program.finish().with_status(0).stdout, "all is right");
}
