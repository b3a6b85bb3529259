//! The hardware check gets a GPU so rarely that its steps must not rot meanwhile.

use std::{fs, os::unix::fs::PermissionsExt as _, process::Command};

use acctrace_tests::{
    CudaGpu, assert_contains,
    device_code::{cuda_gdb_folder, cuda_tool, nvcc_folder, output_of},
};

const HARDWARE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hardware");

/// A copy of the check, on a machine that has the stand-in for its driver.
struct Machine(CudaGpu);

impl Machine {
    fn new() -> Self {
        let machine = Self(CudaGpu::new(580, &[]));
        let gpu = &machine.0;
        output_of(Command::new("cp").args(["-rL", HARDWARE]).arg(gpu.path("bundle")));
        let (source, cubin) = (gpu.path("bundle/programs/spin.cu"), gpu.path("spin.cubin"));
        output_of(
            cuda_tool("nvcc").args(["-G", "-cubin", "-arch=sm_90", "-o"]).args([&cubin, &source]),
        );
        let known = fs::read_to_string(gpu.path("kernels.sass")).unwrap();
        let listing = output_of(cuda_tool("nvdisasm").arg("-c").arg(cubin));
        fs::write(gpu.path("kernels.sass"), known + &listing).unwrap();
        machine.install("nvidia-smi", "echo 9.0");
        // The stand-in runs no optimised code.
        let nvcc = nvcc_folder().join("bin/nvcc");
        machine.install("nvcc", &format!(r#"exec {nvcc:?} "${{@/#-lineinfo/-G}}""#));
        machine
    }

    fn install(&self, name: &str, script: &str) {
        fs::write(self.0.path(name), format!("#!/bin/bash\n{script}\n")).unwrap();
        fs::set_permissions(self.0.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Returns the report.
    fn check(&self, steps: &[&str], status: i32) -> String {
        let folder = self.0.path("");
        let path = [folder.clone(), cuda_gdb_folder().join("bin"), "/usr/bin".into()];
        let mut check = Command::new("/usr/bin/python3");
        check.args(["-B", "bundle/check.py", "--patience", "4"]).args(steps).current_dir(&folder);
        check.env("PATH", std::env::join_paths(path).unwrap()).env("LD_LIBRARY_PATH", &folder);
        // As under sudo, which must not take the programs' right to write to the logs.
        let run = check.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534")]).output().unwrap();
        let report = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        assert_eq!(run.status.code(), Some(status), "{report}");
        self.0.assert_no_violation();
        report
    }
}

#[test]
fn the_steps_of_the_debugger_pass_on_the_stand_in() {
    let (machine, newer) = (Machine::new(), CudaGpu::new(590, &[]));
    let mut tar = Command::new("tar");
    tar.arg("-cf").arg(machine.0.path("bundle/compat.tar.xz")).current_dir(newer.path(""));
    output_of(tar.args(["libcuda.so.1", "libcudadebugger.so.1", "settings", "kernels.sass"]));
    // Those need the real driver.
    let report = machine
        .check(&["kernels.", "overhead.attached", "--without", "cudart", "torch", "handoff"], 0);
    assert_contains(&report, "attached by cudbgApiAttach");
    assert_contains(&report, "pass    kernels.attach_fd");
    assert!(machine.0.path("logs/fixtures/kernels.stepped.late.api.jsonl.gz").exists());
}

#[test]
fn the_steps_of_cores_pass_on_the_stand_in_and_leave_fixtures() {
    let machine = Machine::new();
    let report = machine.check(&["cores."], 0);
    assert!(!report.contains("not compared"), "{report}");
    for name in ["device.gpucore", "cuda-gdb.txt", "api.jsonl"] {
        let fixture = machine.0.path(&format!("logs/fixtures/cores.saved.debug.{name}.gz"));
        assert!(fixture.exists(), "{name}");
    }
}

#[test]
fn without_a_gpu_the_steps_that_need_one_are_named() {
    let machine = Machine::new();
    machine.install("nvidia-smi", "exit 9");
    fs::write(machine.0.path("settings"), "580 no_device").unwrap();
    let report = machine.check(&["kernels.barrier", "basics.doctor"], 3);
    assert_contains(&report, "NOT RUN kernels.barrier: needs gpu");
    assert_contains(&report, "1 passed, 0 failed, 1 not run");
}
