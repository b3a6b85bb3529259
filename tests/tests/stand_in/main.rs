//! Real BPF and ptrace against the stand-in for libcuda: everything that is not one vendor's.

mod collisions;
mod commands;
mod errors;
mod library;
mod loads;
mod naming;
mod old_kernels;
mod safety;
mod stops;
mod terminal;
mod top;
mod trace;

use std::path::PathBuf;

use acctrace_tests::{CommandExt as _, Running, Runtime, Service, Workshop, acctrace};

fn built(program: &str) -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let path = workshop.program(program, Runtime::CudaStandIn);
    (workshop, path)
}

/// A `--json` prompt at the service's next matmul.
fn stopped_at_matmul(service: &Service, options: &[&str]) -> Running {
    let mut debugger =
        acctrace(&["--break-on-launch", "matmul", "--json"]).args(options).on(service).start();
    debugger.expect_record("stop");
    debugger
}
