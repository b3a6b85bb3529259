//! Allocations, copies and waits.

use std::process::Command;

use acctrace_tests::{CommandExt as _, NVIDIA_DRIVERS, Runtime, Workshop, nvidia_folder};
use nix::sys::signal::Signal;

use crate::{STAND_INS, built, from_the_start, table, trace};

const ALL: &str = "alloc free copy sync";

#[test]
fn each_call_has_its_size_duration_and_error() {
    let errors = [
        ["CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_ILLEGAL_ADDRESS"],
        ["hipErrorOutOfMemory", "hipErrorIllegalAddress"],
    ];
    for (runtime, [full, fault]) in STAND_INS.into_iter().zip(errors) {
        let (_workshop, program) = built("operations", runtime);
        let run = from_the_start(trace(&[]), &program, &[]);
        let buffer = run.stderr.lines().find_map(|line| line.strip_prefix("buffer ")).unwrap();
        assert_eq!(
            table(&run, ALL, "type address bytes direction stream result error"),
            [
                format!("alloc {buffer} 4096 null null 0 null"),
                format!("alloc null 1099511627776 null null 2 {full}"),
                "copy null 61 host_to_device 256 0 null".into(),
                "copy null 59 device_to_host null 0 null".into(),
                "sync null null null 256 0 null".into(),
                format!("sync null null null 0 700 {fault}"),
                format!("free {buffer} 4096 null null 0 null"),
            ]
        );
        assert!(run.each("sync", "/duration_ns")[1].as_u64() >= Some(50_000_000));
    }
}

#[test]
fn opencl_counts_references_and_takes_errors_from_both_places() {
    let (_workshop, program) = built("opencl_activity", Runtime::Pocl);
    assert_eq!(
        table(&from_the_start(trace(&[]), &program, &[]), ALL, "api bytes direction error"),
        [
            "clCreateBuffer 4096 null null",
            "clCreateBuffer 0 null CL_INVALID_BUFFER_SIZE",
            "clEnqueueWriteBuffer 4 host_to_device null",
            "clFinish null null null",
            "clEnqueueReadBuffer 4 device_to_host null",
            "clFinish null null CL_INVALID_COMMAND_QUEUE",
            "clReleaseMemObject 4096 null null",
        ]
    );
}

#[test]
fn the_real_runtimes_calls_are_read_as_their_headers_declare_them() {
    for runtime in NVIDIA_DRIVERS.map(Runtime::Nvidia).into_iter().chain([Runtime::Amd]) {
        let (_workshop, program) = built("every_operation", runtime);
        let run = from_the_start(trace(&[]), &program, &[]);
        let announced: Vec<_> =
            run.stderr.lines().filter_map(|line| line.strip_prefix("expect ")).collect();
        assert_eq!(table(&run, ALL, "api direction bytes stream"), announced);
        for error in table(&run, ALL, "error") {
            assert!(error.starts_with("CUDA_ERROR_") || error.starts_with("hipError"), "{error}");
        }
    }
}

#[test]
fn every_cuda_function_that_is_described_exists_and_no_copy_is_forgotten() {
    let library = nvidia_folder(NVIDIA_DRIVERS[1]).join("cuda-compat/libcuda.so.1");
    let listed = Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(library).run().stdout;
    let exported: Vec<_> = listed.lines().collect();
    let functions = acctrace_cuda::API.functions.iter().copied().flatten();
    let described: Vec<_> = functions.flat_map(|function| function.symbols).copied().collect();
    for symbol in &described {
        assert!(exported.contains(symbol), "{symbol}");
    }
    let is_superseded = |symbol: &str| exported.contains(&&*format!("{symbol}_v2"));
    for symbol in
        exported.iter().filter(|symbol| symbol.starts_with("cuMemcpy") && !is_superseded(symbol))
    {
        assert!(described.contains(symbol), "{symbol}");
    }
}

#[test]
fn each_group_can_be_switched_off_or_on() {
    let (_workshop, program) = built("operations", Runtime::CudaHeader);
    for (options, expected) in [
        (&["--without", "memory"][..], "copy sync"),
        (&["--without", "copies,syncs"], "alloc free"),
        (&["--kernel", "x"], ""),
        (&["--kernel", "x", "--with", "syncs"], "sync"),
    ] {
        let mut types = table(&from_the_start(trace(options), &program, &[]), ALL, "type");
        types.dedup();
        assert_eq!(types.join(" "), expected, "{options:?}");
    }
}

/// The CUDA stand-in's returns are probed in the library, and the HIP one's in the caller.
#[test]
fn seeing_returns_harms_no_sandbox_fiber_exception_or_backtrace() {
    for runtime in STAND_INS {
        let workshop = Workshop::default();
        let program = workshop.program_in_cpp("odd_returns", runtime);
        for (how, expected) in [
            ("sandbox", &["3 0"][..]),
            ("fibers", &["2 0", "1 700", "3 0"]),
            ("exception", &["1 null", "3 0"]),
            ("backtrace", &["1 0", "3 0"]),
        ] {
            let run = from_the_start(trace(&[]), &program, &[how]);
            assert_eq!(table(&run, "sync", "stream result"), expected, "{how} on {runtime:?}");
        }
    }
}

#[test]
fn a_wait_that_outlasts_the_trace_is_reported_and_returns_unharmed() {
    for (runtime, signal) in
        STAND_INS.into_iter().flat_map(|each| [(each, Signal::SIGINT), (each, Signal::SIGKILL)])
    {
        let workshop = Workshop::default();
        let mut target =
            Command::new(workshop.program_in_cpp("odd_returns", runtime)).arg("hang").start();
        let mut tracer = trace(&[]).on(&target).start();
        tracer.expect_record("runtime_load");
        target.send("");
        target.expect("ready");
        tracer.signal(signal);
        let run = tracer.finish();
        if signal == Signal::SIGINT {
            assert_eq!(table(&run, "sync", "stream duration_ns unfinished"), ["1 null true"]);
        }
        target.finish().with_status(0);
    }
}
