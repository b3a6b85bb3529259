//! The host debugger on live processes: breakpoints, steps, values and files, and that none of
//! it harms the process.

mod attach;
mod births;
mod breakpoints;
mod corners;
mod debug_files;
mod habits;
mod inspection;
mod launches;
mod parameters;
mod safety;
mod saving;
mod stepping;
mod watchpoints;

use std::path::PathBuf;

use acctrace_tests::{Prompt, Runtime, Service, Workshop, wait_until};
use nix::unistd::Pid;

fn built(name: &str, flags: &[&str]) -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let frame_pointer = if flags.contains(&"-O0") { &["-fno-omit-frame-pointer"][..] } else { &[] };
    let path = workshop.program_with(name, Runtime::CudaStandIn, &[flags, frame_pointer].concat());
    (workshop, path)
}

/// `pushfq` in it must not meet the red zone.
fn counted() -> (Workshop, PathBuf) {
    built("debugger/counted", &["-mno-red-zone"])
}

fn events() -> (Workshop, PathBuf) {
    let workshop = Workshop::default();
    let path = workshop.build("debugger/events", "cpp", Runtime::CudaStandIn, &["-O0", "-lstdc++"]);
    (workshop, path)
}

fn line_of(program: &str, marker: &str) -> usize {
    acctrace_tests::line_of(&format!("debugger/{program}"), marker)
}

fn warden_of(service: &Service) -> Pid {
    Pid::from_raw(service.thread_status("TracerPid")[0].parse().unwrap())
}

fn assert_freed(service: &mut Service) {
    wait_until("the service is let go", || !service.is_traced());
    service.assert_running();
}
