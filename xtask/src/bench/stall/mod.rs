//! How long a debugger holds a Python service of 200 threads, and how much memory it takes.

mod library;
mod tools;

use std::{path::Path, thread, time::Duration};

use acctrace_tests::{Runtime, Service, Workshop, program_source};
use anyhow::Result;
use xshell::Shell;

use self::tools::{Job, Tool};
use super::{Paired, Row, median, memory};
use crate::install;

const ROUNDS: usize = 11;
const SLOW_ROUNDS: usize = 3;
const MOST_GROWTH: f64 = 1.25;

pub(super) fn install(shell: &Shell) -> Result<()> {
    install::apt(shell, &["python3", "time"])?;
    install::apt(shell, &[tools::NEWER_LLDB]).or_else(|_| install::apt(shell, &["lldb"]))
}

pub(super) fn run(binary: &Path, print: impl Fn(Row)) -> Result<()> {
    let (workshop, acctrace) = (Workshop::default(), Tool::Acctrace(binary));
    let small = library::small(&workshop, Runtime::Pocl);
    let mut service = Subject::start(&workshop, &small, "clEnqueueNDRangeKernel");
    let floor = median((0..ROUNDS).map(|_| service.idle_stall()));
    print(row("longest stall with no tool, in 0.5 s", format!("{floor:.1} ms"), "none".into()));

    let (case, job) = ("stall for break, `bt` and resume", Job::Backtrace);
    let stall = service.beside_gdb(acctrace, job, ROUNDS);
    let target = "at most 1/20".into();
    print(Row { target, met: stall.ratio <= 1.0 / 20.0, ..compared(case, "gdb", &stall) });
    let lldb = Paired::measure(1, || (stall.ours, service.stall(Tool::Lldb, job)));
    print(compared(case, "lldb", &lldb));

    let peak = Paired::measure(SLOW_ROUNDS, || {
        (service.mebibytes(acctrace, job), service.mebibytes(Tool::Gdb, job))
    });
    let peak_row = |peer, theirs: f64| Row {
        result: format!("{:.2}×", peak.ours / theirs),
        ..row("peak memory", format!("{:.0} MiB", peak.ours), format!("{peer}: {theirs:.0} MiB"))
    };
    let target = "at most 0.5×".into();
    print(Row { target, met: peak.ours <= peak.peer / 2.0, ..peak_row("gdb", peak.peer) });
    print(peak_row("lldb", service.mebibytes(Tool::Lldb, job)));

    for (case, job) in [
        ("stall for `thread apply all bt`", Job::AllBacktraces),
        ("stall for `frame 1` and `info locals`", Job::Locals),
        ("stall for `snapshot`, beside all backtraces", Job::Snapshot),
    ] {
        print(compared(case, "gdb", &service.beside_gdb(acctrace, job, SLOW_ROUNDS)));
    }
    with_large_library(&workshop, acctrace, service, floor, &print)?;

    let workshop = Workshop::default();
    let lean = library::small(&workshop, Runtime::CudaStandIn);
    let stall =
        Subject::start(&workshop, &lean, "cuLaunchKernel").beside_gdb(acctrace, job, ROUNDS);
    print(compared("stall for `bt`, the libcuda stand-in in place of PoCL", "gdb", &stall));
    Ok(())
}

fn with_large_library(
    workshop: &Workshop,
    acctrace: Tool,
    mut small: Subject,
    floor: f64,
    print: impl Fn(Row),
) -> Result<()> {
    let (library, megabytes) = library::large(workshop)?;
    let mut large = Subject::start(workshop, &library, small.launch_function);
    let case = |commands| format!("stall for {commands}, {megabytes} MB of debug information");
    let mut growth = |commands, job| {
        let stall =
            Paired::measure(ROUNDS, || (large.stall(acctrace, job), small.stall(acctrace, job)));
        let result = format!("{:.2}×", stall.ratio);
        let met = stall.ratio <= MOST_GROWTH || stall.ours - stall.peer <= floor;
        (stall.ours, Row { result, met, ..compared(&case(commands), "small library", &stall) })
    };
    let (ours, backtrace) = growth("`bt`", Job::Backtrace);
    print(Row { target: format!("at most {MOST_GROWTH}×, or within the noise"), ..backtrace });
    print(growth("`frame 1` and `info locals`", Job::Locals).1);
    let gdb = Paired::measure(1, || (ours, large.stall(Tool::Gdb, Job::Backtrace)));
    print(compared(&case("`bt`"), "gdb", &gdb));
    small.service.assert_unharmed();
    large.service.assert_unharmed();
    Ok(())
}

fn row(case: &str, ours: String, peer: String) -> Row {
    Row { case: case.into(), ours, peer, result: String::new(), target: String::new(), met: false }
}

fn compared(case: &str, peer: &str, stall: &Paired) -> Row {
    Row {
        result: format!("{:.1}× shorter", 1.0 / stall.ratio),
        ..row(case, format!("{:.1} ms", stall.ours), format!("{peer}: {:.1} ms", stall.peer))
    }
}

/// The service. Its stalls are in milliseconds.
struct Subject<'a> {
    service: Service,
    workshop: &'a Workshop,
    launch_function: &'static str,
}

impl<'a> Subject<'a> {
    fn start(workshop: &'a Workshop, library: &Path, launch_function: &'static str) -> Self {
        let script = program_source("python/service.py");
        let arguments = [&script, library].map(Path::to_str);
        let service = Service::start("/usr/bin/python3".as_ref(), &arguments.map(Option::unwrap));
        Self { service, workshop, launch_function }
    }

    fn beside_gdb(&mut self, acctrace: Tool, job: Job, rounds: usize) -> Paired {
        Paired::measure(rounds, || (self.stall(acctrace, job), self.stall(Tool::Gdb, job)))
    }

    fn stall(&mut self, tool: Tool, job: Job) -> f64 {
        self.stall_during(|subject| tool.run(job, subject, |_| ()))
    }

    fn idle_stall(&mut self) -> f64 {
        self.stall_during(|_| thread::sleep(Duration::from_millis(500)))
    }

    fn stall_during(&mut self, action: impl FnOnce(&Self)) -> f64 {
        self.longest_stall();
        action(self);
        self.longest_stall()
    }

    fn longest_stall(&mut self) -> f64 {
        self.service.send("ping");
        self.service.expect("pong")["pong ".len()..].parse::<f64>().unwrap() / 1e6
    }

    /// This takes a round of its own, since watching the tool would disturb a timing.
    fn mebibytes(&self, tool: Tool, job: Job) -> f64 {
        let mut peaks = memory::Peaks::default();
        tool.run(job, self, |wrapper| peaks.watch(wrapper, self.service.pid()));
        peaks.mebibytes(&self.workshop.path(tools::PEAK_FILE))
    }
}
