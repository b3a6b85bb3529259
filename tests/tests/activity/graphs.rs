//! Captures, replays, and graphs that are built by hand.

use acctrace_tests::{Finished, Runtime, assert_contains, batch, line_of};
use serde_json::Value;

use crate::{STAND_INS, attached_late, built, fields, from_the_start, table, trace, words};

const CAPTURED: &str = "first [2,3,5], matmul [2,3,5], last [2,3,5]";
const BUILT: &str = "first [19,3,5], last [23,3,5]";

fn kernels_of(launch: &Value) -> Option<String> {
    let kernels = launch["kernels"].as_array()?.iter().map(|kernel| fields(kernel, "kernel grid"));
    let doubt = if launch["kernels_incomplete"].is_null() { "" } else { "?" };
    Some(kernels.collect::<Vec<_>>().join(", ") + doubt)
}

/// The kernels of each replay, with `?` where the list is in doubt.
fn replays(run: &Finished) -> Vec<String> {
    run.each("launch", "").iter().filter_map(kernels_of).collect()
}

#[test]
fn captured_launches_are_marked_and_each_replay_lists_them() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let run = from_the_start(
            trace(&[]),
            &program,
            &words("capture instantiate drop replay replay side refused"),
        );
        assert_eq!(
            table(&run, "launch", "kernel captured"),
            [
                "first true",
                "last null",
                "matmul true",
                "last true",
                "null null",
                "null null",
                "first null",
                "first null"
            ]
        );
        assert_eq!(replays(&run), [CAPTURED; 2]);
    }
}

#[test]
fn a_filter_keeps_the_replays_that_have_the_kernel_whole() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let steps = words("side build instantiate replay capture instantiate replay replay");
        let run = from_the_start(trace(&["--kernel", "matmul"]), &program, &steps);
        assert_eq!(table(&run, "launch", "kernel"), ["matmul", "null", "null"]);
        assert_eq!(replays(&run), [CAPTURED; 2]);
    }
}

#[test]
fn a_built_graph_is_followed_through_its_changes() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let steps = words("build instantiate replay set replay remove replay update replay");
        let run = from_the_start(trace(&[]), &program, &steps);
        let changed = "matmul [31,3,5], last [23,3,5]";
        assert_eq!(replays(&run), [BUILT, changed, changed, "last [23,3,5]"]);
        assert_eq!(
            fields(&run.each("launch", "/kernels/0")[0], "block shared_bytes"),
            "[7,11,13] 17"
        );
    }
}

#[test]
fn an_updated_executable_keeps_its_nodes_and_a_fetched_child_is_in_doubt() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let steps =
            words("build instantiate build update set replay fetch_child instantiate replay");
        let run = from_the_start(trace(&[]), &program, &steps);
        assert_eq!(replays(&run), ["matmul [31,3,5], last [23,3,5]".into(), format!("{BUILT}?")]);
    }
}

#[test]
fn an_external_event_carries_no_capture() {
    let (_workshop, program) = built("graphs", Runtime::CudaHeader);
    let run = from_the_start(trace(&[]), &program, &["external"]);
    assert_eq!(table(&run, "launch", "kernel captured"), ["matmul null", "last true"]);
}

#[test]
fn a_change_to_a_captured_node_adds_its_kernel_and_puts_the_list_in_doubt() {
    let (_workshop, program) = built("graphs", Runtime::CudaHeader);
    let steps = words("capture instantiate replay set_captured replay");
    let run = from_the_start(batch("other", &[]), &program, &steps);
    assert_eq!(replays(&run), [format!("{CAPTURED}, other [37,3,5]?")]);
}

#[test]
fn nodes_of_any_type_are_read_and_conditional_ones_owned_up_to() {
    let (_workshop, program) = built("graphs", Runtime::CudaHeader);
    let run = from_the_start(trace(&[]), &program, &words("build tagged instantiate replay"));
    assert_eq!(replays(&run), [format!("{BUILT}, matmul [29,3,5]?")]);
    assert_contains(&table(&run, "launch", "kernels_incomplete")[0], "conditional");
}

#[test]
fn a_breakpoint_passes_the_capture_and_stops_at_the_replay() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let steps = words("build instantiate replay destroy capture instantiate replay");
        let run = from_the_start(batch("matmul", &["info launch"]), &program, &steps);
        assert_eq!(replays(&run), [CAPTURED]);
        assert_contains(&table(&run, "stop", "reason")[0], "the graph runs matmul");
        assert_eq!(run.each("stop", "/caller/line"), [line_of("graphs.c", "the replay")]);
        assert_contains(&table(&run, "result", "text")[0], "grid 2x3x5 block 7x1x1  last");

        let mut at_capture = batch("matmul", &[]);
        at_capture.args(["--if", "captured"]);
        assert_eq!(
            table(&from_the_start(at_capture, &program, &steps), "launch", "kernel captured"),
            ["matmul true"]
        );
    }
}

#[test]
fn an_executable_that_gains_the_kernel_starts_to_match() {
    for (runtime, change) in STAND_INS.into_iter().zip(["set", "capture update"]) {
        let (_workshop, program) = built("graphs", runtime);
        let steps = format!("build instantiate replay replay {change} replay");
        let mut debugger = batch("matmul", &[]);
        debugger.args(["--if", "grid.x == 31 || grid.x == 2"]);
        assert_contains(&replays(&from_the_start(debugger, &program, &words(&steps)))[0], "matmul");
    }
}

#[test]
fn a_graph_that_is_older_than_the_trace_says_so() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        let steps = words("capture instantiate wait replay capture instantiate replay");
        let run = attached_late(trace(&[]), &program, &steps);
        assert_eq!(replays(&run), ["?", CAPTURED]);
        assert_contains(&table(&run, "launch", "kernels_incomplete")[0], "older than the trace");
        let filtered = attached_late(trace(&["--kernel", "matmul"]), &program, &steps);
        assert_eq!(replays(&filtered), [CAPTURED]);
        assert_contains(&filtered.stderr, "passed over, though it may match");
    }
}

#[test]
fn when_armed_the_runtime_is_asked_about_an_older_graph() {
    for runtime in STAND_INS {
        let (_workshop, program) = built("graphs", runtime);
        for (steps, expected) in [
            ("build wait instantiate drop replay", BUILT.to_owned()),
            ("build instantiate drop wait replay", format!("{BUILT}?")),
            ("capture instantiate drop wait replay", format!("{CAPTURED}?")),
        ] {
            let run = attached_late(batch("last", &[]), &program, &words(steps));
            assert_eq!(replays(&run), [expected], "{steps}");
        }
    }
}

#[test]
fn graphs_can_be_left_unprobed() {
    let (_workshop, program) = built("graphs", Runtime::CudaHeader);
    let run = from_the_start(
        trace(&["--without", "graphs"]),
        &program,
        &words("capture instantiate replay"),
    );
    assert_eq!(table(&run, "launch", "captured"), ["null"; 5]);
    assert_eq!(replays(&run), ["?"]);
}
