//! `acctrace report` on generated traces, beside jq. Every run's count is checked.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
    process::Command,
    time::Instant,
};

use acctrace_tests::{Workshop, assert_contains};
use anyhow::Result;

use super::{Row, median};

pub(super) const PACKAGES: &[&str] = &["jq", "time"];

const SIZES: [u64; 2] = [1_000_000, 10_000_000];
const ROUNDS: usize = 3;
const EXPORTS: [&str; 6] =
    ["--perfetto", "out.pftrace", "--pprof", "out.pb.gz", "--flamegraph", "out.svg"];
const COUNT: &str = r#"reduce (inputs | select(.type == "launch")) as $each (0; . + 1)"#;

struct Run {
    seconds: f64,
    mebibytes: f64,
}

pub(super) fn run(binary: &Path, print: impl Fn(Row)) -> Result<()> {
    let workshop = Workshop::default();
    for (kind, is_varied) in [("repeated", false), ("all different", true)] {
        let mut jq_rate = None;
        let mut memory = Vec::new();
        for launches in SIZES {
            generate(&workshop.path("trace.jsonl"), launches, is_varied)?;
            let report = |options: &[&str]| {
                let arguments = [&["report", "--json"], options].concat();
                timed(&workshop, binary, &arguments, &format!(r#""launches":{launches},"#))
            };
            let runs: Vec<_> = (0..ROUNDS).map(|_| report(&[])).collect();
            let rate = launches as f64 / median(runs.iter().map(|run| run.seconds));
            // jq would take minutes on the larger trace.
            let jq_rate = *jq_rate.get_or_insert_with(|| {
                let jq = timed(&workshop, "jq".as_ref(), &["-n", COUNT], &launches.to_string());
                launches as f64 / jq.seconds
            });
            print(Row {
                case: format!("report, {} million launches, {kind}", launches / 1_000_000),
                ours: format!("{:.2} million a second", rate / 1e6),
                peer: format!("jq, counting: {:.2} million", jq_rate / 1e6),
                result: format!("{:.0}× faster", rate / jq_rate),
                target: "1 million a second".into(),
                met: rate >= 1e6,
            });
            memory.push([runs.into_iter().next_back().unwrap(), report(&EXPORTS)]);
        }
        for (place, outputs) in ["the summary", "all three exports"].into_iter().enumerate() {
            let (small, large) = (&memory[0][place], &memory[1][place]);
            let growth = large.mebibytes - small.mebibytes;
            print(Row {
                case: format!("report's peak memory for {outputs}, {kind}"),
                ours: format!("10 million: {:.1} MiB, {:.1} s", large.mebibytes, large.seconds),
                peer: format!("1 million: {:.1} MiB, {:.1} s", small.mebibytes, small.seconds),
                result: format!("{growth:+.1} MiB"),
                target: "under 1 byte a record".into(),
                met: growth * f64::from(1 << 20) < (SIZES[1] - SIZES[0]) as f64,
            });
        }
    }
    Ok(())
}

fn timed(workshop: &Workshop, program: &Path, arguments: &[&str], expected: &str) -> Run {
    let mut command = Command::new("time");
    command.args(["--format=%M", "--output=peak"]).arg(program).args(arguments).arg("trace.jsonl");
    let started = Instant::now();
    let output = command.current_dir(workshop.path("")).output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_contains(&String::from_utf8_lossy(&output.stdout), expected);
    let kibibytes: f64 = fs::read_to_string(workshop.path("peak")).unwrap().trim().parse().unwrap();
    Run { seconds, mebibytes: kibibytes / 1024.0 }
}

/// A loop over 200 kernels, or 2,000 kernels in random order and shapes on 32 threads.
fn generate(path: &Path, launches: u64, is_varied: bool) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    writeln!(
        file,
        r#"{{"type":"header","format":"acctrace","version":1,"host":"node1","time_ns":0,"unix_time_ns":1800000000000000000}}"#
    )?;
    let mut random = 1u64;
    for number in 0..launches {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (kernel, thread, grid) = match is_varied {
            true => ((random >> 32) % 2000, random >> 59, (random >> 20) % 4096 + 1),
            false => (number % 200, 0, 128),
        };
        let (time_ns, handle) = (1_888_949_214_429 + number * 5000, 0x5559_b7a0_0000 + kernel * 64);
        let (pid, tid) = (41_000 + thread / 8 * 8, 41_000 + thread);
        writeln!(
            file,
            r#"{{"type":"launch","time_ns":{time_ns},"pid":{pid},"tid":{tid},"backend":"cuda","api":"cuLaunchKernel","kernel":"gemm_{kernel:04}(float*)","symbol":"_Z9gemm_{kernel:04}Pf","name_source":"cuFuncGetName","handle":{handle},"grid":[{grid},1,1],"block":[256,1,1],"shared_bytes":0,"stream":0}}"#
        )?;
    }
    // Writing back in the background would disturb the timing.
    file.into_inner()?.sync_data()
}
