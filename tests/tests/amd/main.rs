//! AMD's debugger library: the real one without a device, and a stand-in that has one. What all back
//! ends share is in the conformance suite.

mod bindings;
mod code;
mod cores;
mod library;
mod relay;
mod stand_in;
mod waves;

use std::{path::Path, process::Command};

use acctrace_tests::{AmdGpu, CommandExt as _, Prompt, assert_contains, line_of};
use serde_json::{Value, json};

const ARCHITECTURES: [&str; 2] = ["gfx90a", "gfx1030"];

/// AMD's own library drives the first, and the stand-in for it the second.
fn each_gpu() -> [AmdGpu; 2] {
    [AmdGpu::new(ARCHITECTURES[0], &["real_library"]), AmdGpu::new(ARCHITECTURES[1], &[])]
}

/// At the launch of the kernel that has the mode's name.
fn at_launch_of(gpu: &AmdGpu, kernels: &Path, mode: &str) -> Prompt {
    let mut command = gpu.acctrace(&["--break-on-launch", mode, "--json", "--device-debug"]);
    Prompt::at_first_stop(command.launching(&gpu.program, &[kernels.to_str().unwrap(), mode]))
}

fn at_launch(gpu: &AmdGpu, mode: &str) -> Prompt {
    at_launch_of(gpu, &gpu.kernels, mode)
}

fn at_line(gpu: &AmdGpu, mode: &str, marker: &str, lanes: &str) -> Prompt {
    let mut prompt = at_launch(gpu, mode);
    prompt.ok(&format!("tbreak :{} {lanes}", line(marker)));
    let stop = prompt.run("continue");
    assert_eq!(stop["frame"]["line"], line(marker), "{stop}");
    prompt
}

fn line(marker: &str) -> usize {
    line_of("device/conformance.cu", marker)
}

fn with_commands<'a>(command: &'a mut Command, commands: &[&str]) -> &'a mut Command {
    command.arg("--batch").args(commands.iter().flat_map(|each| ["--ex", each]))
}

#[track_caller]
fn assert_focus(record: &Value, block: [u64; 3], thread: [u64; 3]) {
    let focus = &record["focus"];
    assert_eq!((&focus["block"], &focus["thread"]), (&json!(block), &json!(thread)), "{record}");
}

#[track_caller]
fn assert_ends_right(gpu: &AmdGpu, prompt: Prompt) {
    assert_contains(&prompt.run_out(), " is right");
    gpu.assert_no_violation();
}
