//! What a launch costs without BPF.

use std::path::Path;

use acctrace_tests::{
    CommandExt as _, NVIDIA_DRIVERS, Runtime, Workshop, acctrace_at, assert_contains,
};

use super::{Paired, Row, measured, peers};

const ROUNDS: usize = 7;
const LAUNCHES: u64 = 5000;

pub(super) fn rows(binary: &Path) -> [Row; 2] {
    let workshop = Workshop::default();
    let burst = workshop.program("launch_burst", Runtime::Nvidia(NVIDIA_DRIVERS[1]));
    let row = |case: &str, options: &[&str], proof: &str| {
        let Paired { ours, peer, ratio } = Paired::measure(ROUNDS, || {
            let mut tool = acctrace_at(binary, options);
            tool.env("ACCTRACE_NO_BPF", "1").launching(&burst, &["1", &LAUNCHES.to_string()]);
            let run = tool.run().with_status(0);
            assert_contains(&run.stderr, "fell back");
            assert_contains(&run.stderr, proof);
            (measured(&run.stderr).1, peers::gdb_conditional_breakpoint(&burst, LAUNCHES))
        });
        Row {
            case: format!("without BPF, {case}"),
            ours: format!("{:.0} µs", ours / 1000.0),
            peer: format!("gdb, conditional: {:.0} µs", peer / 1000.0),
            result: format!("{ratio:.2}×"),
            target: String::new(),
            met: true,
        }
    };
    let (traced, all_traced) =
        (["trace", "--json", "-o", "/dev/null"], format!("traced {LAUNCHES} launches"));
    let armed = ["--break-on-launch", "matmul", "--batch"];
    [
        row("one recorded launch", &traced, &all_traced),
        row("a launch that does not match", &armed, "launches without a name"),
    ]
}
