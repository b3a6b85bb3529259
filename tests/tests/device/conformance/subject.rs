//! A back end, with a program that has the suite's kernels.

use std::{path::PathBuf, process::Command};

use acctrace_tests::{
    CommandExt as _, Mock, POCL_DEBUG_SETTINGS, Prompt, Runtime, Service, Workshop, acctrace,
    assert_contains, line_of, program_source,
};
use serde_json::{Value, json};

const OPENCL_KERNELS: &str = "device/conformance.cl";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Pocl,
    PoclWithoutBpf,
    Mock,
    Cuda,
    Hip,
}

pub(crate) struct Subject {
    pub(crate) kind: Kind,
    workshop: Workshop,
    program: PathBuf,
    mock: Option<Mock>,
}

/// Of the matrices, which are 16 by 16 in blocks of 8 by 8.
pub(crate) const N: u64 = 16;

pub(crate) fn left(index: u64) -> f64 {
    index as f64 / 2.0
}

/// The first `terms` terms of one element of the product.
pub(crate) fn partial_sum(row: u64, column: u64, terms: u64) -> f64 {
    (0..terms).map(|k| left(row * N + k) * ((k * N + column) % 7) as f64).sum()
}

impl Subject {
    pub(crate) fn new(kind: Kind) -> Self {
        let (workshop, mock) = (Workshop::default(), (kind == Kind::Mock).then(Mock::default));
        let program = match (kind, &mock) {
            (_, Some(mock)) => mock.program.clone(),
            (Kind::Cuda, _) => workshop.program("device/stream_inputs", Runtime::CudaStandIn),
            (Kind::Hip, _) => workshop.program("device/stream_inputs", Runtime::HipStandIn),
            _ => workshop.program_with("device/conformance", Runtime::Pocl, &["-O0"]),
        };
        Self { kind, workshop, program, mock }
    }

    pub(crate) fn line(&self, marker: &str) -> usize {
        self.mock.as_ref().map_or_else(|| line_of(OPENCL_KERNELS, marker), |_| Mock::line(marker))
    }

    fn arguments(&self, mode: &str) -> Vec<String> {
        let kernels = self.mock.as_ref().map_or_else(
            || program_source(OPENCL_KERNELS).display().to_string(),
            |mock| mock.arguments(mode)[0].into(),
        );
        match self.kind {
            Kind::Cuda | Kind::Hip => vec!["plain".into()],
            _ => vec![kernels, mode.into()],
        }
    }

    fn breaking(&self, kernel: &str) -> Command {
        let options = ["--break-on-launch", kernel, "--json"];
        let mut command =
            self.mock.as_ref().map_or_else(|| acctrace(&options), |mock| mock.acctrace(&options));
        command.envs((self.kind == Kind::PoclWithoutBpf).then_some(("ACCTRACE_NO_BPF", "1")));
        command
    }

    pub(crate) fn at_launch(&self, kernel: &str, mode: &str) -> Prompt {
        self.at_launch_with(&["--device-debug"], kernel, mode)
    }

    pub(crate) fn at_launch_with(&self, options: &[&str], kernel: &str, mode: &str) -> Prompt {
        let mut command = self.breaking(kernel);
        command.args(options).arg("--");
        if matches!(self.kind, Kind::Cuda | Kind::Hip) {
            // That program waits for a line. As a child of the shell it could outrun the probes.
            command.args(["sh", "-c", "exec \"$0\" \"$@\" <<END\n\nEND"]);
        }
        command.arg(&self.program).args(self.arguments(mode));
        Prompt::at_first_stop(&mut command)
    }

    /// At the entry of the kernel that has the mode's name.
    pub(crate) fn entered(&self, mode: &str) -> Prompt {
        let mut prompt = self.at_launch(mode, mode);
        assert_eq!(prompt.run("enter")["cause"], "entered");
        prompt
    }

    /// In the kernel of the mode, at a marked line, and with no breakpoint left.
    pub(crate) fn at_line(&self, mode: &str, marker: &str, lanes: &str) -> Prompt {
        let mut prompt = self.entered(mode);
        prompt.ok(&format!("tbreak :{} {lanes}", self.line(marker)));
        assert_eq!(prompt.run("continue")["frame"]["line"], self.line(marker));
        prompt
    }

    pub(crate) fn service(&self) -> Service {
        let mut arguments =
            Vec::from(POCL_DEBUG_SETTINGS.map(|(name, value)| format!("{name}={value}")));
        arguments.extend([self.program.display().to_string()]);
        arguments.extend(self.arguments("service"));
        Service::start("env".as_ref(), &Vec::from_iter(arguments.iter().map(String::as_str)))
    }

    pub(crate) fn at_launch_of(&self, service: &Service, options: &[&str]) -> Prompt {
        Prompt::at_first_stop(self.breaking("matmul").args(options).on(service))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.workshop.path(name)
    }
}

#[track_caller]
pub(crate) fn number(prompt: &mut Prompt, expression: &str) -> f64 {
    let text = prompt.print(expression);
    text.parse().unwrap_or_else(|_| panic!("{expression} is {text}"))
}

#[track_caller]
pub(crate) fn assert_focus(record: &Value, block: [u64; 3], thread: [u64; 3]) {
    let focus = &record["focus"];
    assert_eq!((&focus["block"], &focus["thread"]), (&json!(block), &json!(thread)), "{record}");
}

#[track_caller]
pub(crate) fn assert_ends_right(prompt: Prompt) {
    assert_contains(&prompt.run_out(), " is right");
}
