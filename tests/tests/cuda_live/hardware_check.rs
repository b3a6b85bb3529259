//! The hardware check gets a GPU so rarely that its steps must not rot meanwhile.

use std::{fs, os::unix::fs::PermissionsExt as _, process::Command};

use acctrace_tests::{
    CudaGpu, assert_contains,
    device_code::{cuda_gdb_folder, cuda_tool, nvcc_folder, output_of},
};

const HARDWARE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hardware");
/// The stand-in runs neither cudart nor optimised code.
const STEPS: [&str; 11] = [
    "kernels.interface",
    "kernels.stepped.start",
    "kernels.stepped.late",
    "kernels.attached_twice.debug",
    "kernels.barrier",
    "kernels.refused",
    "kernels.killed_acctrace",
    "kernels.killed_helper",
    "cores.saved.debug",
    "cores.fault.debug",
    "cores.live_fault",
];

#[test]
fn its_steps_pass_on_the_stand_in_and_leave_fixtures() {
    let gpu = CudaGpu::new(580, &[]);
    fs::write(gpu.path("nvidia-smi"), "#!/bin/sh\necho 9.0\n").unwrap();
    fs::set_permissions(gpu.path("nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
    let tools = [gpu.path(""), nvcc_folder().join("bin"), cuda_gdb_folder().join("bin")];
    let path = std::env::join_paths(tools.into_iter().chain(["/usr/bin".into()])).unwrap();
    let mut check = Command::new("/usr/bin/python3");
    check.arg("-B").arg(format!("{HARDWARE}/check.py")).args(STEPS).current_dir(gpu.path(""));
    let run = check.env("PATH", path).env("LD_LIBRARY_PATH", gpu.path("")).output().unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    assert_contains(&report, &format!("{} passed, 0 failed, 0 not run", STEPS.len()));
    assert!(!report.contains("not compared"), "{report}");
    for name in ["device.gpucore", "cuda-gdb.txt", "api.jsonl"] {
        assert!(gpu.path(&format!("logs/fixtures/cores.saved.debug.{name}.gz")).exists(), "{name}");
    }
    gpu.assert_no_violation();
}

#[test]
fn its_other_program_compiles() {
    let (gpu, source) = (CudaGpu::default(), format!("{HARDWARE}/programs/spin.cu"));
    output_of(cuda_tool("nvcc").args(["-G", "-c", &source, "-o"]).arg(gpu.path("spin.o")));
    assert_contains(&output_of(Command::new("nm").arg(gpu.path("spin.o"))), " T spin");
}
