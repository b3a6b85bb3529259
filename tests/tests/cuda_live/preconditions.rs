//! Each is named with its cure before anything is done to the process, whose memory can still be read.

use std::{fs, os::unix::net::UnixListener, process::Command};

use acctrace_tests::{CommandExt as _, CudaGpu, Prompt, assert_contains};

use crate::{at_launch, breaking, enter, launching};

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

fn replace_engine(gpu: &CudaGpu, source: &str) {
    fs::write(gpu.path("engine.c"), source).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", "-fPIC", "engine.c", "-o", ENGINE]).current_dir(gpu.path(""));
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
    replace_engine(&gpu, source);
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
