//! The cases. Each also checks that the tool really did the work that was timed.

use std::{
    fs::{self, File},
    io::{BufRead as _, BufReader},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use acctrace_tests::{CommandExt as _, Running, Runtime, Workshop, acctrace_at, assert_contains};
use nix::sys::signal::Signal;

use super::{Paired, Row, measured, median, peers};

const ROUNDS: usize = 7;
/// A shared machine's speed drifts by a fifth within seconds, so rounds are short and many.
const LAUNCH_ROUNDS: usize = 31;
const LAUNCHES: u64 = 300_000;
const LAUNCHES_UNDER_GDB: u64 = 5000;
const SYSTEM_CALL_ROUNDS: usize = 301;
const UNLIMITED: &str = "999999999999";

pub(super) struct Bench<'a> {
    pub(super) binary: &'a Path,
    pub(super) workshop: &'a Workshop,
    pub(super) driver: &'static str,
    pub(super) burst: PathBuf,
}

impl Bench<'_> {
    fn acctrace(&self, arguments: &[&str]) -> Command {
        acctrace_at(self.binary, arguments)
    }

    /// Returns the launches made, the nanoseconds for each, and the records in the file.
    fn trace_to_file(&self, burst_arguments: &[&str]) -> (u64, f64, u64) {
        let file = self.workshop.path("trace.jsonl");
        let mut tracer = self.acctrace(&["trace", "--json", "-o"]);
        let run = tracer.arg(&file).launching(&self.burst, burst_arguments).run().with_status(0);
        let lines = BufReader::new(File::open(&file).unwrap()).lines().map(Result::unwrap);
        let records = lines.filter(|line| line.starts_with(r#"{"type":"launch""#)).count();
        fs::remove_file(file).unwrap();
        let (launches, each) = measured(&run.stderr);
        (launches, each, records as u64)
    }

    pub(super) fn recorded_launch(&self, most: f64) -> Row {
        let Paired { ours, peer, ratio } = Paired::measure(LAUNCH_ROUNDS, || {
            let (launches, each, records) = self.trace_to_file(&["1", &LAUNCHES.to_string()]);
            assert_eq!(records, launches);
            (each, peers::bpftrace_counting(self.driver, &self.burst, LAUNCHES))
        });
        Row {
            case: format!("one recorded launch, driver {}", self.driver),
            ours: format!("{ours:.0} ns"),
            peer: format!("bpftrace, counting: {peer:.0} ns"),
            result: format!("{ratio:.2}×"),
            target: format!("at most {most}×"),
            met: ratio <= most,
        }
    }

    pub(super) fn unmatched_launch(&self) -> Row {
        let Paired { ours, peer, ratio } = Paired::measure(ROUNDS, || {
            let mut debugger = self.acctrace(&["--break-on-launch", "matmul", "--batch"]);
            let run =
                debugger.launching(&self.burst, &["1", &LAUNCHES.to_string()]).run().with_status(0);
            assert_contains(&run.stderr, "launches without a name");
            (
                measured(&run.stderr).1,
                peers::gdb_conditional_breakpoint(&self.burst, LAUNCHES_UNDER_GDB),
            )
        });
        Row {
            case: format!("a launch that does not match, driver {}", self.driver),
            ours: format!("{ours:.0} ns"),
            peer: format!("gdb, conditional: {peer:.0} ns"),
            result: format!("{:.0}× cheaper", 1.0 / ratio),
            target: "at least 100×".into(),
            met: ratio <= 0.01,
        }
    }

    pub(super) fn system_calls(&self) -> Row {
        let service = self.workshop.program("steps", Runtime::Nvidia(self.driver));
        let mut gpu_process = Command::new(service).arg(":wait").start();
        gpu_process.expect("ready");
        let mut program =
            Command::new(self.workshop.program("system_calls", Runtime::None)).start();
        let mut time_calls = || {
            program.send("");
            measured(&program.expect_status("measured")).1
        };
        let mut drifts = Vec::new();
        let Paired { ours, peer, ratio } = Paired::measure(SYSTEM_CALL_ROUNDS, || {
            let before = time_calls();
            let mut tracer = self.acctrace(&["trace", "--json"]).start();
            tracer.expect_record("runtime_load");
            let traced = time_calls();
            time_to_exit(&mut tracer);
            let after = time_calls();
            drifts.push(after / before);
            (traced, (before + after) / 2.0)
        });
        let change = |ratio: f64| format!("{:+.2}%", (ratio - 1.0) * 100.0);
        Row {
            case: "a CPU-only system call while the host is traced".into(),
            ours: format!("{ours:.1} ns"),
            peer: format!("untraced: {peer:.1} ns"),
            result: format!("{}; untraced twice, {}", change(ratio), change(median(drifts))),
            target: "within 1%".into(),
            met: ratio <= 1.01,
        }
    }

    pub(super) fn flat_out(&self) -> Row {
        let (launches, _, records) = self.trace_to_file(&["2", UNLIMITED, "10"]);
        Row {
            case: "two threads flat out for 10 s, JSON to a file".into(),
            ours: format!("{records} records"),
            peer: format!("the program: {launches} launches"),
            result: format!("{} lost", launches as i64 - records as i64),
            target: "none lost".into(),
            met: records == launches,
        }
    }

    pub(super) fn interrupt(&self) -> Row {
        let target = Command::new(&self.burst).args(["1", UNLIMITED]).start();
        let commands = [
            &["trace", "--json", "-o", "/dev/null"][..],
            &["--break-on-launch", "matmul"],
            &["--break-on-launch", "*"],
        ];
        let times: Vec<_> = (commands.iter().cycle().take(commands.len() * ROUNDS))
            .map(|arguments| {
                let mut tool = self.acctrace(arguments).on(&target).start();
                tool.expect_status("uses cuda");
                thread::sleep(Duration::from_millis(200));
                time_to_exit(&mut tool).as_secs_f64() * 1000.0
            })
            .collect();
        let slowest = times.iter().copied().fold(0.0, f64::max);
        Row {
            case: "Ctrl-C until exit: tracing, armed and stopped".into(),
            ours: format!("median {:.0} ms", median(times)),
            peer: "none".into(),
            result: format!("slowest {slowest:.0} ms"),
            target: "300 ms".into(),
            met: slowest <= 300.0,
        }
    }
}

fn time_to_exit(tool: &mut Running) -> Duration {
    let started = Instant::now();
    tool.signal(Signal::SIGINT);
    assert!(tool.wait().success());
    started.elapsed()
}
