//! What the device target costs: long lists, conditions in kernels, and conditions on memory.

use std::{path::Path, process::Command, time::Instant};

use acctrace_tests::{
    CommandExt as _, Mock, POCL_DEBUG_SETTINGS, Prompt, Runtime, Workshop, acctrace_at,
    assert_contains, program_source,
};

use super::{Paired, Row, median};

const ROUNDS: usize = 5;
const LANES: u64 = 132 * 2048;
/// How often the program's matmul calls `product`.
const PASSES: f64 = 16.0 * 16.0 * 16.0;
const NEVER: &str = "break product if x < 0";
const LAUNCHES: u32 = 200;

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub(super) fn run(binary: &Path, print: fn(Row)) {
    let workshop = Workshop::default();
    let program = workshop.program("device/conformance", Runtime::Pocl);
    let kernels = program_source("device/conformance.cl").display().to_string();
    print(long_list(binary));
    print(false_condition(binary, &program, &kernels));
    print(memory_condition(binary, &program, &kernels));
}

fn long_list(binary: &Path) -> Row {
    let mock = Mock::beside(binary);
    let mut command = acctrace_at(binary, &["--break-on-launch", "wide", "--json"]);
    command
        .env("ACCTRACE_PLUGINS", &mock.plugins)
        .launching(&mock.program, &mock.arguments("wide"));
    let mut prompt = Prompt::at_first_stop(&mut command);
    prompt.run("enter");
    prompt.ok(&format!("break :{}", Mock::line("half of each warp")));
    prompt.run("continue");
    let time = median((0..ROUNDS).map(|_| {
        seconds(|| {
            // The warps are fetched at the stop.
            prompt.run("stepi");
            let rows = prompt.ok("info lanes")["value"]["lanes"].take();
            let counts = rows.as_array().unwrap().iter().filter_map(|row| row["count"].as_u64());
            assert_eq!(counts.sum::<u64>(), LANES);
        })
    }));
    Row {
        case: format!("`stepi` and `info lanes` with {LANES} lanes of the mock"),
        ours: format!("{:.0} ms", time * 1000.0),
        peer: "none".into(),
        result: String::new(),
        target: "under 1 s".into(),
        met: time < 1.0,
    }
}

fn false_condition(binary: &Path, program: &Path, kernels: &str) -> Row {
    let finish = |mut tool: Command| {
        tool.arg(program).args([kernels, "matmul"]).envs(POCL_DEBUG_SETTINGS);
        seconds(|| assert_contains(&tool.run().with_status(0).stdout, "matmul is right"))
    };
    let ours = |command: &str| {
        let script = ["--ex", "enter", "--ex", command, "--ex", "continue", "--"];
        let mut tool = acctrace_at(binary, &["--break-on-launch", "matmul", "--batch"]);
        tool.args(script);
        finish(tool)
    };
    let peer = |command: &str| {
        let mut gdb = Command::new("gdb");
        gdb.args(["-batch", "-nx", "-ex", "set breakpoint pending on"]);
        // To gdb, `product` is a plain function.
        gdb.args(["-ex", command, "-ex", "run", "--args"]);
        finish(gdb)
    };
    // The first run fills PoCL's cache.
    ours("bt");
    let Paired { ours, peer, ratio } = Paired::measure(ROUNDS, || {
        let idle = "break missing";
        ((ours(NEVER) - ours(idle)) / PASSES, (peer(NEVER) - peer(idle)) / PASSES)
    });
    Row {
        case: "a false condition in a kernel on PoCL".into(),
        ours: format!("{:.0} µs", ours * 1e6),
        peer: format!("gdb, conditional: {:.0} µs", peer * 1e6),
        result: format!("{ratio:.2}×"),
        target: String::new(),
        met: true,
    }
}

fn memory_condition(binary: &Path, program: &Path, kernels: &str) -> Row {
    let until_last = |also: &str| {
        let condition = format!("{also}hits == {LAUNCHES}");
        let mut tool = acctrace_at(binary, &["--break-on-launch", "matmul", "--json", "--if"]);
        let mut running = tool.arg(condition).launching(program, &[kernels, "service"]).start();
        let mut stop = String::new();
        let time = seconds(|| stop = running.expect_record("stop").to_string());
        assert!(!stop.contains("cannot be decided"), "{stop}");
        running.finish().with_status(0);
        time / f64::from(LAUNCHES)
    };
    let time = median((0..ROUNDS).map(|_| until_last("has_nan(a) || ") - until_last("")));
    Row {
        case: "`has_nan` of 1 KiB at each launch on PoCL".into(),
        ours: format!("{:.1} ms", time * 1000.0),
        peer: "none".into(),
        result: String::new(),
        target: String::new(),
        met: true,
    }
}
