//! The live CUDA back end, on the stand-in for NVIDIA's driver. What all back ends share is in the
//! conformance suite.

mod attaching;
mod bindings;
mod hardware_check;
mod preconditions;
mod running;

use std::process::Command;

use acctrace_tests::{CommandExt as _, CudaGpu, Prompt, Service, acctrace, line_of};
use serde_json::Value;

fn breaking(kernel: &str, options: &[&str]) -> Command {
    let mut command = acctrace(&["--break-on-launch", kernel, "--json"]);
    let tools = acctrace_tests::device_code::cuda_gdb_folder().join("bin");
    command.args(options).env("PATH", format!("{}:/usr/bin:/bin", tools.display()));
    command
}

fn launching<'a>(command: &'a mut Command, gpu: &CudaGpu, mode: &str) -> &'a mut Command {
    command.launching(&gpu.program, &[gpu.kernels.to_str().unwrap(), mode])
}

fn at_launch(gpu: &CudaGpu, kernel: &str, mode: &str, options: &[&str]) -> Prompt {
    let mut command = breaking(kernel, options);
    Prompt::at_first_stop(launching(command.env("ACCTRACE_HELPER_LOG", gpu.path("log")), gpu, mode))
}

fn service(gpu: &CudaGpu) -> Service {
    Service::start(&gpu.program, &[gpu.kernels.to_str().unwrap(), "service"])
}

fn at_launch_of(service: &Service) -> Prompt {
    Prompt::at_first_stop(breaking("matmul", &[]).on(service))
}

#[track_caller]
fn enter(prompt: &mut Prompt) -> Value {
    let stop = prompt.run("enter");
    assert_eq!(stop["cause"], "entered", "{stop}");
    stop
}

#[track_caller]
fn detach(mut prompt: Prompt) {
    prompt.send("detach");
    let run = prompt.finish().with_status(0);
    assert!(!run.stderr.contains("warning: the device"), "{}", run.stderr);
}

fn line(marker: &str) -> usize {
    line_of("device/conformance.cu", marker)
}

/// What the driver has seen. No rule of the API may have been broken.
#[track_caller]
fn events(gpu: &CudaGpu) -> Vec<String> {
    gpu.assert_no_violation();
    gpu.notes().lines().map(|line| line["event: ".len()..].to_owned()).collect()
}

/// The calls of that function in the log of a session from `at_launch`.
fn calls(gpu: &CudaGpu, name: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(gpu.path("log")).unwrap();
    let records = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.filter(|record| record["name"] == name).collect()
}
