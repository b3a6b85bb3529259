//! `handoff`, to real debuggers. Unless a test says otherwise the program launches once, so a
//! breakpoint that is hit was in time for that launch.

mod failures;
mod places;
mod taking_over;
mod terminal;

use std::{fs, os::unix::fs::PermissionsExt as _, path::PathBuf, process::Command, sync::Once};

use acctrace_tests::{
    CommandExt as _, Finished, Prompt, Running, Runtime, Workshop, acctrace, assert_contains,
    batch, binary, line_of,
};

const WORK_GROUP: &str = "_pocl_kernel_matmul_workgroup";
const IS_RIGHT: &str = "launch 1 is right";
/// The program's own.
const STATUS: i32 = 7;
const GDB: &str = "handoff gdb -nx -batch -ex bt -ex continue -ex 'print launches'";
const LLDB: &str = "handoff lldb -x -b -o bt -o continue -o 'p launches'";

struct Bench {
    workshop: Workshop,
    program: PathBuf,
    runtime: Runtime,
}

impl Bench {
    fn new(runtime: Runtime) -> Self {
        let workshop = Workshop::default();
        let bench = Self { program: workshop.program("handoff", runtime), workshop, runtime };
        static COMPILED: Once = Once::new();
        if runtime == Runtime::Pocl {
            COMPILED.call_once(|| {
                let mut program = Command::new(&bench.program);
                bench.prepare(&mut program).args(["matmul", "once"]).run().with_status(STATUS);
            });
        }
        bench
    }

    /// PoCL compiles the kernel once for all tests.
    fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if self.runtime == Runtime::Pocl {
            command.env("POCL_CACHE_DIR", binary().with_file_name("handoff-cache"));
        }
        command.env("POCL_MAX_PTHREAD_COUNT", "2").env_remove("DEBUGINFOD_URLS")
    }

    fn batch(&self, commands: &[&str]) -> Command {
        let mut command = batch("matmul", commands);
        self.prepare(&mut command);
        command
    }

    fn run(&self, commands: &[&str], ending: &str) -> Finished {
        self.batch(commands).launching(&self.program, &["matmul", ending]).run()
    }

    /// It launches at each line of its input.
    fn service(&self, mut command: Command) -> Running {
        let mut service = self.prepare(&mut command).args(["matmul", "lines"]).start();
        service.expect("ready");
        service
    }

    /// A program that stands in for a debugger.
    fn script(&self, name: &str, text: &str) -> String {
        let (draft, path) = (self.workshop.path("draft"), self.workshop.path(name));
        fs::write(&draft, text).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        // A file that this process has had open for writing may still be so in another test's child.
        Command::new("cp").arg(draft).arg(&path).run().with_status(0);
        path.to_str().unwrap().into()
    }
}

fn stopped_at_launch(service: &mut Running, pid: u32, options: &[&str]) -> Prompt {
    let mut session = acctrace(&["--break-on-launch", "matmul", "--json", "-p", &pid.to_string()]);
    let mut session = session.args(options).start();
    session.expect_record("runtime_load");
    service.send("launch");
    session.expect_record("stop");
    Prompt(session)
}

/// For `GDB` and `LLDB`.
#[track_caller]
fn assert_stopped_in_that_launch(output: &str) {
    let line = format!("handoff.c:{}", line_of("handoff.c", "the launch */"));
    let mut rest = output;
    let in_gdb = ["clEnqueueNDRangeKernel", &line, "hit Breakpoint 1", WORK_GROUP, "$1 = 0"];
    let in_lldb = ["clEnqueueNDRangeKernel", &line, "= breakpoint 1.1", WORK_GROUP, "long) 0"];
    for part in if output.contains("(lldb)") { in_lldb } else { in_gdb } {
        assert!(rest.contains(part), "{part:?} is not in its place in:\n{output}");
        rest = rest.split_once(part).unwrap().1;
    }
}

#[track_caller]
fn assert_took_over(run: Finished) -> Finished {
    assert_stopped_in_that_launch(&run.stdout);
    assert_contains(&run.stdout, IS_RIGHT);
    assert!(!run.stderr.contains("was held goes on"), "{}", run.stderr);
    run.with_status(STATUS)
}
