//! `--if`.

use acctrace_tests::{CommandExt as _, Runtime, acctrace, assert_contains, batch};
use serde_json::Value;

use crate::{built, fields, from_the_start, table, trace, while_frozen, words};

const SHAPE: &str = "api kernel grid block";

/// Each condition beside the same in Rust, where `None` is a value that the call does not state.
#[test]
fn the_probes_choose_exactly_the_launches_that_meet_the_condition() {
    fn number(launch: &Value, pointer: &str) -> Option<u64> {
        launch.pointer(pointer)?.as_u64()
    }
    type Holds = fn(&Value, usize) -> bool;
    let cases: [(&str, Holds); 6] = [
        ("grid.x > 6", |launch, _| number(launch, "/grid/0") > Some(6)),
        ("grid == 4x3 || grid == 15", |launch, _| {
            ["[4,3,1]", "[5,3,1]"].contains(&&*fields(launch, "grid"))
        }),
        ("!(block.x != 7 || grid.x % 4 != 1) && grid.z == 1", |launch, _| {
            number(launch, "/block/0") == Some(7)
                && number(launch, "/grid/0").is_some_and(|x| x % 4 == 1)
        }),
        ("shared <= 32 || stream == 0x700000000 || grid.x == 8", |launch, _| {
            number(launch, "/shared_bytes").is_some_and(|bytes| bytes <= 32)
                || number(launch, "/stream") == Some(7 << 32)
                || number(launch, "/grid/0") == Some(8)
        }),
        ("hits % 5 == 0 && thread > 0 && pid > 0", |_, hit| hit % 5 == 0),
        ("grid.x < 2.5", |launch, _| matches!(number(launch, "/grid/0"), Some(1 | 2))),
    ];
    for runtime in [Runtime::CudaHeader, Runtime::HipStandIn, Runtime::Pocl] {
        let (_workshop, program) = built("shapes", runtime);
        let all = from_the_start(trace(&["--kernel", "matmul"]), &program, &[]).each("launch", "");
        for (condition, holds) in cases {
            let expected = (1..).zip(&all).filter(|(hit, launch)| holds(launch, *hit));
            let expected: Vec<_> = expected.map(|(_, launch)| fields(launch, SHAPE)).collect();
            assert!(!expected.is_empty() && expected.len() < all.len());
            let run =
                from_the_start(trace(&["--kernel", "matmul", "--if", condition]), &program, &[]);
            assert_eq!(table(&run, "launch", SHAPE), expected, "{condition} on {runtime:?}");
        }
    }
}

/// Far more launches than the ring holds, while nothing reads it.
#[test]
fn a_condition_is_decided_in_the_kernel() {
    let (_workshop, steps) = built("steps", Runtime::CudaStandIn);
    let tracer = trace(&["--if", "hits % 100000 == 0 && block == 7"]);
    let run = while_frozen(tracer, &steps, &words(":wait relu :again=299999"), None);
    assert_eq!(table(&run, "launch lost", "kernel"), ["relu"; 3]);
}

#[test]
fn a_breakpoint_stops_at_the_chosen_hit() {
    let (_workshop, program) = built("shapes", Runtime::CudaHeader);
    for (condition, expected) in
        [("hits == 10", "cuLaunchKernelEx [3,3,1]"), ("block.y == 5", "cuLaunchKernel [5,3,1]")]
    {
        let mut debugger = batch("matmul", &[]);
        debugger.args(["--if", condition]);
        assert_eq!(
            table(&from_the_start(debugger, &program, &[]), "launch", "api grid"),
            [expected]
        );
    }
    let mut debugger = batch("matmul", &[]);
    debugger.args(["--if", "grid.x > 99"]);
    assert_contains(
        &from_the_start(debugger, &program, &[]).stderr,
        "nothing matched 'matmul' with 'grid.x > 99': the condition was false for 32 launches",
    );
}

#[test]
fn mistakes_are_refused_before_anything_starts() {
    for (options, status, message) in [
        (&["--if", "grid.x >"][..], 2, "expected a number at the end"),
        (&["--without", "sync"], 2, "choose from names, graphs, memory, copies and syncs"),
        (&["--with", "syncs", "--without", "syncs"], 2, "in both --with and --without"),
        (&["--no-stop", "--if", "n > 1"], 2, "leave out --no-stop"),
    ] {
        let run = acctrace(&["trace"])
            .args(options)
            .args(["--", "echo", "ran"])
            .run()
            .with_status(status);
        assert_contains(&run.stderr, message);
        assert_eq!(run.stdout, "");
    }
}
