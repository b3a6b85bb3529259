//! ptrace breakpoints in place of BPF: as a user without privileges, under seccomp, and in gVisor.

mod choice;
mod gvisor;
mod processes;
mod records;
mod safety;

use std::{
    os::unix::process::CommandExt as _,
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{
    CommandExt as _, Finished, Running, Runtime, Service, Workshop, acctrace_at, binary,
};

const NOBODY: u32 = 65534;
const NOTICE: &str = "fell back to ptrace breakpoints";

/// A user without privileges, with a program and an acctrace that it can reach.
struct User {
    workshop: Workshop,
    program: PathBuf,
    binary: PathBuf,
}

impl User {
    fn with(program: &str, runtime: Runtime) -> Self {
        let workshop = Workshop::default();
        let (program, copy) = (workshop.program(program, runtime), workshop.path("acctrace"));
        if std::fs::hard_link(binary(), &copy).is_err() {
            // A descriptor of ours would leak into other tests' children, and make the file busy.
            Command::new("cp").arg(binary()).arg(&copy).run().with_status(0);
        }
        Self { workshop, program, binary: copy }
    }

    fn acctrace(&self, arguments: &str) -> Command {
        let mut command = acctrace_at(&self.binary, &words(arguments));
        command.uid(NOBODY).gid(NOBODY).current_dir("/");
        command
    }

    /// Traces the program from its start.
    fn trace(&self, options: &str, arguments: &str) -> Finished {
        let mut tracer = self.acctrace(&format!("trace --json {options}"));
        fallen_back(tracer.launching(&self.program, &words(arguments)).run().with_status(0))
    }

    /// Under Yama too, any process of the user may attach to it.
    fn service(&self, arguments: &str) -> Service {
        let permit = self.workshop.program("permitting", Runtime::None);
        let ids = format!("--reuid={NOBODY} --regid={NOBODY} --clear-groups");
        let command = format!("{ids} {} {} {arguments}", permit.display(), self.program.display());
        Service::start(Path::new("setpriv"), &words(&command))
    }

    fn attach(&self, arguments: &str, target: &Running) -> Running {
        let mut tracer = self.acctrace(arguments).on(target).start();
        tracer.expect_record("ready");
        tracer
    }

    /// The step of `lives` that loads the stand-in.
    fn open(&self) -> String {
        format!("open={}", self.workshop.cuda_stand_in().display())
    }

    /// `restless`, and its argument.
    fn restless() -> (Self, String) {
        let user = Self::with("restless", Runtime::CudaStandIn);
        let second = user.workshop.cuda_stand_in_linked("libcuda.so.2", &[]);
        (user, second.display().to_string())
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

/// The run has said so once, has no other warning, and has lost nothing.
#[track_caller]
fn fallen_back(run: Finished) -> Finished {
    assert_eq!(run.stderr.matches(NOTICE).count(), 1, "{}", run.stderr);
    let warnings = run.each("warning", "/message");
    assert!(matches!(&warnings[..], [one] if one.to_string().contains(NOTICE)), "{warnings:?}");
    assert_eq!(run.each("lost", "/cause"), [""; 0]);
    run
}

/// The launches that a program has counted itself.
fn counted(run: &Finished) -> usize {
    let line = run.stderr.lines().find_map(|line| line.strip_prefix("measured "));
    words(line.unwrap_or_else(|| panic!("{}", run.stderr)))[0].parse().unwrap()
}
