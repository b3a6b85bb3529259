//! What each thing beyond a plain launch costs the calling thread. These have no targets.

use std::{path::Path, process::Command};

use acctrace_tests::{
    CommandExt as _, NVIDIA_DRIVERS, Running, Runtime, Service, Workshop, acctrace_at,
    assert_contains,
};
use nix::sys::signal::Signal;

use super::{Paired, Row, measured};

const ROUNDS: usize = 5;

struct Case<'a> {
    binary: &'a Path,
    program: &'a Path,
    what: &'a str,
}

impl Case<'_> {
    /// The calls made, the nanoseconds for each, and what the tool printed.
    fn under(&self, attach: impl FnOnce(&Running) -> Option<Running>) -> (u64, f64, String) {
        let mut target = Service::start(self.program, &[self.what]);
        let tool = attach(&target);
        let (calls, each) = measured(&target.finish().with_status(0).stderr);
        let output = tool.map(|mut tool| {
            tool.signal(Signal::SIGINT);
            tool.finish().stdout
        });
        (calls, each, output.unwrap_or_default())
    }

    /// Each call must give a record that has `proof`.
    fn traced(&self, options: &[&str], proof: &str) -> f64 {
        let (calls, each, output) = self.under(|target| {
            let mut tracer =
                acctrace_at(self.binary, &["trace", "--json"]).args(options).on(target).start();
            tracer.expect_record("ready");
            Some(tracer)
        });
        assert_eq!(
            output.lines().filter(|line| line.contains(proof)).count() as u64,
            calls,
            "{options:?}"
        );
        each
    }

    fn timed_by_bpftrace(&self, library: &str, function: &str) -> f64 {
        let (calls, each, output) = self.under(|target| {
            let maps = std::fs::read_to_string(format!("/proc/{}/maps", target.pid())).unwrap();
            let path = maps.split_whitespace().find(|word| word.contains(library)).unwrap();
            let script = format!(
                "uprobe:{path}:{function} {{ @began[tid] = nsecs; }} \
                 uretprobe:{path}:{function} {{ @took = stats(nsecs - @began[tid]); }} \
                 interval:ms:100 {{ printf(\"timing\\n\"); }}"
            );
            let mut bpftrace = Command::new("bpftrace").args(["-B", "line", "-e", &script]).start();
            bpftrace.expect("timing");
            Some(bpftrace)
        });
        assert_contains(&output, &format!("count {calls},"));
        each
    }
}

pub(super) fn run(binary: &Path, print: impl Fn(Row)) {
    let row = |case: &str, peer_name: &str, round: &dyn Fn() -> (f64, f64)| {
        let Paired { ours, peer, ratio } = Paired::measure(ROUNDS, round);
        let (ours, peer) = (format!("{ours:.0} ns"), format!("{peer_name}: {peer:.0} ns"));
        let (case, result) = (case.into(), format!("{ratio:.2}×"));
        print(Row { case, ours, peer, result, target: String::new(), met: true });
    };
    let built = |runtime| {
        let workshop = Workshop::default();
        // With a frame pointer it begins, like the real driver, with what the kernel emulates.
        workshop.cuda_stand_in_linked("libcuda.so.1", &["-fno-omit-frame-pointer"]);
        (workshop.program("timed_calls", runtime), workshop)
    };
    let (stand_in, nvidia, pocl) = (
        built(Runtime::CudaHeader),
        built(Runtime::Nvidia(NVIDIA_DRIVERS[0])),
        built(Runtime::Pocl),
    );

    for (name, what, option, proof) in [
        ("a launch with `--args`, four arguments", "launch", "--args", r#""args_incomplete":null"#),
        ("a launch with `--stacks`, a shallow stack", "launch", "--stacks", r#""stack":"#),
        ("a launch with `--stacks`, 32 KiB of stack", "deep", "--stacks", r#""stack":"#),
    ] {
        let case = Case { binary, program: &stand_in.0, what };
        row(name, "without", &|| (case.traced(&[option], proof), case.traced(&[], "told")));
    }
    for (name, program, library, function) in [
        ("a wait with its duration, libcuda", &nvidia.0, "/libcuda", "cuStreamSynchronize"),
        ("a wait with its duration, PoCL", &pocl.0, "/libOpenCL", "clFinish"),
    ] {
        let case = Case { binary, program, what: "sync" };
        let round =
            || (case.traced(&[], r#""result":"#), case.timed_by_bpftrace(library, function));
        row(name, "bpftrace, return probe", &round);
    }
    let case = Case { binary, program: &pocl.0, what: "first" };
    let round = || (case.traced(&[], "told"), case.under(|_| None).1);
    row("the first launch of an old handle, PoCL", "untraced", &round);
}
