//! What the summary says.

use acctrace_report::Summary;
use acctrace_tests::{CommandExt as _, Terminal, assert_contains, binary, of_type};
use serde_json::{Value, json};

use crate::{
    FORMAT_1, command, folder, report,
    traces::{self, ODD_NAME, ODD_NAME_SHOWN, SECOND, launch, opening, other_host, training},
};

#[test]
fn a_real_format_1_trace_opens() {
    let run = report(&folder(&[("t", &FORMAT_1)]), "t --json").with_status(0);
    assert_eq!(run.each("kernel_summary", "/count"), [5, 5, 3, 1, 1]);
    assert_eq!(
        run.each("kernel_summary", "/symbol")[..3],
        ["matmul", "_Z6matmulPKfS0_Pfi", "softmax"]
    );
    assert_eq!(run.each("kernel_summary", "/shapes/2/work_items")[0], json!([17, 1, 1]));
    assert_eq!(run.each("summary", "/duration_ns"), [594_527_719]);
    assert_eq!(run.stderr, "acctrace: t: skipped 1 line of other output (at line 13)\n");
}

#[test]
fn the_text_keeps_runs_replays_and_captures_apart() {
    let run = report(&folder(&[("t", &traces::json(&training()))]), "t").with_status(0);
    let expected = "\
11 runs of 3 kernels in 2.00 s (5.50 a second), by 1 process on node1
6 of them in 2 graph replays; 1 launch only captured, not run

RUNS  RUNS/S  IN GRAPHS  CAPTURED  KERNEL
   6    3.00          2         -  gemm
                                     grid 4x1x1 block 32x1x1: 3 runs
                                     grid ? block ?: 2 runs
                                     grid 8x2x1 block 32x1x1: 1 run
   4    2.00          4         1  relu
                                     grid ? block ?
   1    0.50          -         -  <unnamed 0xab0> in 42
                                     it is older than the trace
                                     grid 4x1x1 block 32x1x1

CALLS     BYTES    TOTAL  LONGEST  OPERATION
    2  2.00 KiB  4.00 µs  3.00 µs  alloc cuMemAlloc
                                     1 failed: CUDA_ERROR_OUT_OF_MEMORY
    1     512 B    20 ns    20 ns  copy cuMemcpyAsync, host to device
                                     1 only captured
    2         -  5.00 ms  5.00 ms  sync cuCtxSynchronize
                                     1 failed: error 999
                                     1 had not returned at the end

note: 12 records were lost (buffer full)
note: the probes came late to process 42 (train), so earlier launches may be missing
note: 2 graph replays may have run more kernels than the trace knows of
";
    assert_eq!(run.stdout, expected, "{}", run.stdout);
    assert_eq!(run.stderr, "");
}

#[test]
fn json_has_the_totals_in_full() {
    let run = report(&folder(&[("t", &traces::json(&training()))]), "t --json").with_status(0);
    let records = run.records();
    let overview = json!({
        "type": "summary", "version": 1, "hosts": ["node1"], "processes": 1,
        "more_processes": false, "duration_ns": 2 * SECOND, "launches": 8, "kernels": 3,
        "count": 11, "in_graphs": 6, "captured": 1, "per_second": 5.5, "replays": 2,
        "incomplete_replays": 2, "unlisted_kernels": {"count": 0, "in_graphs": 0, "captured": 0},
        "unlisted_operations": 0, "lost": {"buffer_full": 12}, "warnings": 0,
        "late": [{"pid": 42, "process": "train", "host": "node1"}],
    });
    assert_eq!(records[0], overview);
    let alloc = json!({
        "type": "operation_summary", "operation": "alloc", "api": "cuMemAlloc", "direction": null,
        "calls": 2, "captured": 0, "unfinished": 0, "bytes": 2048, "total_duration_ns": 4000,
        "max_duration_ns": 3000, "errors": {"CUDA_ERROR_OUT_OF_MEMORY": 1},
    });
    assert_eq!(*of_type(&records, "operation_summary")[0], alloc);
}

#[test]
fn live_records_give_the_summary_of_their_saved_trace() {
    let records = [training(), other_host()].concat();
    let mut live = Summary::default();
    records.iter().for_each(|record| live.add(record));
    let folder = folder(&[("t", &traces::json(&records))]);
    assert_eq!(live.text(None, false).to_string(), report(&folder, "t").stdout);
    let live: Vec<Value> = live.records().map(|record| json!(record)).collect();
    assert_eq!(live, report(&folder, "t --json").records());
}

#[test]
fn hosts_share_a_clock_but_not_their_pids_or_handles() {
    let folder = folder(&[("a", &traces::json(&training())), ("b", &traces::json(&other_host()))]);
    let run = report(&folder, "a b ./a --json").with_status(0);
    assert_eq!(run.each("summary", "/duration_ns"), [2 * SECOND]);
    assert_eq!(run.each("summary", "/processes"), [2]);
    assert_eq!(run.each("kernel_summary", "/host")[3..], ["node1", "node2"]);
    assert_contains(&run.stderr, "./a is given twice");
}

#[test]
fn a_pattern_chooses_kernels_inside_replays_too() {
    let folder = folder(&[("t", &traces::json(&training()))]);
    let run = report(&folder, "t --json --kernel matmul").with_status(0);
    assert_eq!(run.each("kernel_summary", "/kernel"), ["gemm"]);
    assert_eq!(run.each("summary", "/per_second"), [3.0]);
    assert_eq!(report(&folder, "t --json --kernel *").each("summary", "/count"), [11]);
    let run = report(&folder, "t --kernel conv").with_status(0);
    assert_contains(&run.stdout, "No launches in 2.00 s");
    assert_contains(&run.stderr, "no kernel matches 'conv'");
}

#[test]
fn odd_names_are_escaped_in_text_and_whole_in_json() {
    let folder = folder(&[("t", &traces::json(&other_host()))]);
    assert_contains(&report(&folder, "t").stdout, ODD_NAME_SHOWN);
    assert_eq!(report(&folder, "t --json").each("kernel_summary", "/kernel")[0], ODD_NAME);
}

#[test]
fn colour_in_a_pipe_must_be_forced() {
    let folder = folder(&[("t", &FORMAT_1)]);
    for (settings, is_coloured) in [
        (&[("CLICOLOR_FORCE", "1")][..], true),
        (&[("CLICOLOR_FORCE", "0")], false),
        (&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")], false),
        (&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "")], true),
    ] {
        let run = command(&folder, "t").envs(settings.iter().copied()).run();
        assert_eq!(run.stdout.contains("\x1b["), is_coloured, "{settings:?}");
    }
}

#[test]
fn a_terminal_gets_short_names_that_still_differ() {
    let name = |functor: &str| {
        let long = "at::native::detail::Array<char*, 3>, ".repeat(9);
        format!("void at::elementwise<4, {long}at::Binary<{functor}<float>>>(int, float*)")
    };
    let mut records = opening("node1", 0, false);
    records.extend(["AddFunctor", "MulFunctor"].map(|each| launch(9, &name(each), |_| {})));
    let folder = folder(&[("t", &traces::json(&records))]);
    assert_contains(&report(&folder, "t").stdout, &name("AddFunctor"));

    let terminal = Terminal::open(&folder);
    terminal.enter(&format!(
        "stty cols 70; {} report {}",
        binary().display(),
        folder.path("t").display()
    ));
    terminal.expect("at::elementwise<…>(…) [AddFunctor]", 1);
    terminal.expect("at::elementwise<…>(…) [MulFunctor]", 1);
}

#[test]
fn a_terminal_shows_progress_until_the_input_ends() {
    let folder = folder(&[("t", &FORMAT_1)]);
    let terminal = Terminal::open(&folder);
    terminal.enter(&format!(
        "cd {}; until [ -e enough ]; do cat t; sleep 0.05; done | {} report -",
        folder.path("").display(),
        binary().display()
    ));
    terminal.expect("KiB so far", 1);
    std::fs::write(folder.path("enough"), "").unwrap();
    terminal.expect("runs of 5 kernels", 1);
    assert!(!terminal.screen().contains("so far"));
}
