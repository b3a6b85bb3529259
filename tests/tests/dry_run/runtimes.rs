//! The query functions of the real runtimes.

use std::process::Command;

use acctrace_dry_run::DryRunError;
use acctrace_tests::{NVIDIA_DRIVERS, Runtime, Workshop, assert_contains};

use crate::comparison::{Waiting, hex};

fn start(workshop: &Workshop, program: &str, runtime: Runtime) -> Waiting {
    Waiting::start(&mut Command::new(workshop.program(program, runtime)))
}

#[test]
fn pocl_describes_its_kernels_and_buffers() {
    let workshop = Workshop::default();
    let waiting = start(&workshop, "dry_run/opencl", Runtime::Pocl);
    let predicted = waiting.predict();
    for text in [&b"matmul\0"[..], &[b'k'; 9000], b"count\0", b"int*\0", &0x123400u64.to_le_bytes()]
    {
        assert_contains(&predicted.concat(), &hex(text));
    }

    let mut arguments = waiting.calls[0].arguments.clone();
    arguments[0] = 0x1230;
    let result = waiting.dry_run().call(waiting.function("clGetKernelInfo"), &arguments);
    assert_eq!(result, Err(DryRunError::BadAddress(0x1230)));
    waiting.confirm(&predicted);
}

#[test]
fn libcuda_gives_the_same_error_codes() {
    for driver in NVIDIA_DRIVERS {
        let workshop = Workshop::default();
        let waiting = start(&workshop, "dry_run/cuda", Runtime::Nvidia(driver));
        let predicted = waiting.predict();
        let result = waiting.dry_run().call(waiting.function("cuKernelGetName"), &[8, 0x1234]);
        assert!(result.unwrap_err().is_fault());
        waiting.confirm(&predicted);
    }
}

#[test]
fn libamdhip64_gives_the_same_names() {
    let workshop = Workshop::default();
    let waiting = start(&workshop, "dry_run/hip", Runtime::Amd);
    let predicted = waiting.predict();
    let result = waiting.dry_run().call(waiting.function("hipKernelNameRef"), &[0x1230]);
    assert!(result.unwrap_err().is_fault());
    waiting.confirm(&predicted);
}
