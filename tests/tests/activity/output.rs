//! What people see: lines, colour, summaries.

use acctrace_tests::{CommandExt as _, Runtime, Terminal, acctrace, assert_contains, binary};

use crate::{built, from_the_start, table, trace, words};

const LONG: &str = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_";

#[test]
fn operations_and_graphs_read_as_lines() {
    let (_workshop, program) = built("operations", Runtime::CudaHeader);
    let text = from_the_start(acctrace(&["trace"]), &program, &[]).stdout;
    for part in [
        "cuMemAlloc_v2  4096 bytes at 0x",
        "61 bytes host to device stream 0x100 took ",
        "s  CUDA_ERROR_ILLEGAL_ADDRESS\n",
    ] {
        assert_contains(&text, part);
    }
    let (_workshop, program) = built("graphs", Runtime::CudaHeader);
    let text =
        from_the_start(acctrace(&["trace"]), &program, &words("capture instantiate replay")).stdout;
    for part in [
        "stream 0x200 captured  matmul\n",
        "cuGraphLaunch  3 kernels stream 0x100  <graph 0x",
        "   grid 2x3x5 block 7x1x1  matmul\n",
    ] {
        assert_contains(&text, part);
    }
    assert!(!text.contains('\x1b'));
}

#[test]
fn a_terminal_gets_colour_and_short_names_unless_told_otherwise() {
    let (workshop, steps) = built("steps", Runtime::CudaStandIn);
    let terminal = Terminal::open(&workshop);
    terminal.resize(120, 50);
    let command = format!("{} trace -- {} {LONG}", binary().display(), steps.display());
    terminal.enter(&format!("NO_COLOR=1 {command}"));
    terminal.expect("has exited", 1);
    assert_contains(&terminal.screen(), "elementwise_kernel<…>(…)\n");
    assert!(!terminal.styled_screen().contains("\x1b[1m"));
    terminal.enter(&format!("env -u NO_COLOR {command}"));
    terminal.expect("has exited", 2);
    assert_contains(&terminal.styled_screen(), "\x1b[1m");

    let piped = from_the_start(acctrace(&["trace"]), &steps, &[LONG]).stdout;
    assert_contains(&piped, "at::native::FillFunctor<float>, std::array<char*");
}

#[test]
fn a_live_summary_has_what_a_report_on_the_same_trace_has() {
    let (workshop, program) = built("graphs", Runtime::CudaHeader);
    let steps = words("capture instantiate replay replay side");
    let live = from_the_start(trace(&["--summary"]), &program, &steps);
    assert!(live.each("launch", "").is_empty());
    let file = workshop.path("trace.jsonl");
    std::fs::write(&file, from_the_start(trace(&[]), &program, &steps).stdout).unwrap();
    let saved = acctrace(&["report", "--json"]).arg(file).run().with_status(0);
    let kernels = |run| table(run, "kernel_summary", "kernel count captured");
    assert_eq!(kernels(&live), ["first 3 1", "last 3 1", "matmul 2 1"]);
    assert_eq!(kernels(&saved), kernels(&live));
    let filtered = from_the_start(trace(&["--summary", "--kernel", "matmul"]), &program, &steps);
    assert_eq!(kernels(&filtered), ["matmul 2 1"]);
    let totals = workshop.path("totals.jsonl");
    std::fs::write(&totals, &live.stdout).unwrap();
    assert_contains(
        &acctrace(&["report"]).arg(totals).run().with_status(1).stderr,
        "without --summary",
    );

    let (_workshop, steps) = built("steps", Runtime::CudaStandIn);
    let text =
        from_the_start(acctrace(&["trace", "--summary"]), &steps, &["a\x1b[2Jb", ":again"]).stdout;
    assert_contains(&text, r"a\u{1b}[2Jb");
    assert_contains(&text, "grid 2x3x5 block 7x1x1");
}
