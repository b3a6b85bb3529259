//! Each is named with its cure before anything is done to the process, whose memory can still be read.

use std::{fs, os::unix::net::UnixListener, process::Command};

use acctrace_tests::{CommandExt as _, CudaGpu, Prompt, assert_contains, batch};

use crate::{at_launch, breaking, enter, events, launching};

const ENGINE: &str = "libcudadebugger.so.1";

#[track_caller]
fn assert_refused(gpu: &CudaGpu, environment: &[(&str, &str)], reason: &str) {
    for options in [&[][..], &["--device-debug"]] {
        let mut command = breaking("matmul", options);
        let command = launching(command.envs(environment.iter().copied()), gpu, "matmul");
        let mut prompt = Prompt::at_first_stop(command);
        assert_contains(&prompt.error("enter"), reason);
        assert_eq!(prompt.print("a[5]"), "2.5");
        assert_contains(&prompt.run_out(), "matmul is right");
        assert_eq!(gpu.notes(), "");
    }
}

fn build_library(gpu: &CudaGpu, name: &str, source: &str) {
    fs::write(gpu.path("library.c"), source).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", "-fPIC", "library.c", "-o", name]).current_dir(gpu.path(""));
    gcc.run().with_status(0);
}

#[test]
fn no_libcudadebugger() {
    let gpu = CudaGpu::default();
    fs::remove_file(gpu.path(ENGINE)).unwrap();
    assert_refused(&gpu, &[], "the process has no usable libcudadebugger.so.1");
}

#[test]
fn a_library_that_aborts() {
    let gpu = CudaGpu::default();
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) static void fail(void) { fputs("out of luck", stderr), abort(); }"#;
    build_library(&gpu, ENGINE, source);
    assert_refused(&gpu, &[], "crashes when it is loaded (signal: 6 (SIGABRT); out of luck)");
}

#[test]
fn mps() {
    let gpu = CudaGpu::default();
    let _daemon = UnixListener::bind(gpu.path("control")).unwrap();
    let folder = gpu.path("").display().to_string();
    assert_refused(&gpu, &[("CUDA_MPS_PIPE_DIRECTORY", &folder)], "the process uses MPS");
}

#[test]
fn a_driver_that_is_too_old() {
    assert_refused(&CudaGpu::new(570, &[]), &[], "version 12.8 of the debugger API");
}

#[test]
fn a_start_that_was_refused_leaves_the_late_attach() {
    let gpu = CudaGpu::default();
    let _daemon = UnixListener::bind(gpu.path("control")).unwrap();
    let mut command = breaking("matmul", &["--device-debug"]);
    command.env("CUDA_MPS_PIPE_DIRECTORY", gpu.path(""));
    let mut prompt = Prompt::at_first_stop(launching(&mut command, &gpu, "matmul"));
    prompt.expect_status("not attached from the start: the process uses MPS");
    fs::remove_file(gpu.path("control")).unwrap();
    enter(&mut prompt);
    assert_eq!(events(&gpu), ["attached by fd"]);
    assert_contains(&prompt.run_out(), "matmul is right");
}

/// /proc shows nothing that a program sets. Python, unlike the first, has its own copy of `environ`.
#[test]
fn mps_that_the_program_chose_itself() {
    let gpu = CudaGpu::default();
    let _daemon = UnixListener::bind(gpu.path("control")).unwrap();
    let choice = format!("CUDA_MPS_PIPE_DIRECTORY={}", gpu.path("").display());
    let source = format!(
        "#include <stdlib.h>\n__attribute__((constructor)) static void choose(void) {{ putenv({choice:?}); }}"
    );
    build_library(&gpu, "choose.so", &source);
    let library = gpu.path("choose.so").display().to_string();
    let mut command = breaking("matmul", &["--", "env", &format!("LD_PRELOAD={library}")]);
    command.args([&gpu.program, &gpu.kernels]).arg("matmul");
    let mut prompt = Prompt::at_first_stop(&mut command);
    assert_contains(&prompt.error("enter"), "the process uses MPS");
    assert_contains(&prompt.run_out(), "matmul is right");

    let script = format!(
        "import ctypes, os; os.putenv(*{choice:?}.split('=')); \
         driver = ctypes.CDLL({:?}); print('result', driver.cuInit(0))",
        gpu.path("libcuda.so.1")
    );
    let mut command = batch("*", &["bt"]);
    let run = command.args(["--device-debug", "--", "/usr/bin/python3", "-c", &script]).run();
    assert_contains(&run.stderr, "not attached from the start: the process uses MPS");
    assert_contains(&run.stdout, "result 0");
    assert_eq!(gpu.notes(), "");
}

#[test]
fn a_driver_that_was_replaced_on_disk() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    assert_eq!(prompt.print("a[5]"), "2.5");
    fs::remove_file(gpu.path("libcuda.so.1")).unwrap();
    assert_contains(&prompt.error("enter"), "is no longer on disk, as after a driver upgrade");
    assert_contains(&prompt.run_out(), "matmul is right");
}

#[test]
fn another_debugger() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    let set = |prompt: &mut Prompt, pid, flag| {
        prompt.ok(&format!("set var *(int *)&cudbgApiClientPid = {pid}"));
        prompt.ok(&format!("set var *(int *)&cudbgDebuggerInitialized = {flag}"));
    };
    set(&mut prompt, std::process::id(), 1);
    let reason = format!("another debugger, process {}, is attached", std::process::id());
    assert_contains(&prompt.error("enter"), &reason);
    assert_eq!(gpu.notes(), "");
    set(&mut prompt, 0, 0);
    enter(&mut prompt);
    prompt.run_out();
}
