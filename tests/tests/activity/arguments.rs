//! `--args` and `info launch`, with the real compilers' code.

use std::path::Path;

use acctrace_tests::{
    CommandExt as _, Finished, Runtime, acctrace, assert_contains, batch,
    device_code::{MANGLED_SCALE, SCALE},
};
use serde_json::{Value, json};

use crate::{attached_late, built, fields, from_the_start, table, trace};

fn of_each_argument(launch: &Value, names: &str) -> String {
    let arguments = launch["args"].as_array().unwrap().iter();
    arguments.map(|argument| fields(argument, names)).collect::<Vec<_>>().join(", ")
}

/// The first launch is read in place, the second is copied by the probe, and the third is packed.
#[track_caller]
fn assert_three_launches(run: &Finished, declared: &str) {
    let launches = run.each("launch", "");
    assert_eq!(launches.len(), 3);
    for (launch, count) in launches.iter().zip([100, 200, 300]) {
        assert_eq!(of_each_argument(launch, "type name size"), declared, "{launch}");
        let arguments = &launch["args"];
        let allocation = &arguments[0]["allocation"];
        assert_eq!(fields(allocation, "bytes offset"), "4096 64");
        let pointer = u64::from_str_radix(&arguments[0]["value"].as_str().unwrap()[2..], 16);
        assert_eq!(allocation["address"], pointer.unwrap() - 64);
        let typed = (json!(0.1), json!(count));
        let untyped = (json!("0x3dcccccd"), json!(format!("{count:#010x}")));
        let expected = if arguments[1]["type"].is_null() { untyped } else { typed };
        assert_eq!((arguments[1]["value"].clone(), arguments[2]["value"].clone()), expected);
        assert_eq!(arguments[3]["value"], "0x0000000200000001");
        assert_eq!(launch["args_incomplete"], Value::Null);
    }
}

const NAMED: &str = "float* data 8, float factor 4, int count 4, Pair pair 8";
const TYPED: &str = "float* null 8, float null 4, int null 4, Pair null 8";
const SIZED: &str = "null null 8, null null 4, null null 4, null null 8";

fn traced(program: &Path, how: &str, image: &Path, kernel: &str) -> Finished {
    let mut tracer = trace(&["--args"]);
    tracer.current_dir(image.parent().unwrap());
    from_the_start(tracer, program, &[how, image.file_name().unwrap().to_str().unwrap(), kernel])
}

#[test]
fn cuda_arguments_take_their_sizes_from_the_image_that_was_loaded() {
    let (workshop, program) = built("arguments", Runtime::CudaHeader);
    assert_three_launches(&traced(&program, "memory", &workshop.fatbin(&["-G"]), SCALE), NAMED);
    let cubin = workshop.cubin(&[]);
    assert_three_launches(&traced(&program, "file", &cubin, MANGLED_SCALE), TYPED);
    assert_three_launches(&traced(&program, "memory", &cubin, SCALE), SIZED);
}

#[test]
fn hip_arguments_take_their_sizes_from_the_bundle_that_was_loaded() {
    let (workshop, program) = built("arguments", Runtime::HipStandIn);
    let bundle = workshop.amdgpu_bundle(&["-g"]);
    assert_three_launches(&traced(&program, "memory", &bundle, SCALE), NAMED);
    assert_three_launches(&traced(&program, "file", &bundle, MANGLED_SCALE), NAMED);
}

#[test]
fn after_a_late_attach_the_runtime_gives_sizes_and_allocations() {
    let (_workshop, program) = built("arguments", Runtime::CudaHeader);
    assert_three_launches(
        &attached_late(trace(&["--args"]), &program, &["never", "", "told", "wait"]),
        SIZED,
    );
}

#[test]
fn a_kernel_that_its_first_launch_loads_has_arguments_from_the_second() {
    let (_workshop, program) = built("arguments", Runtime::CudaHeader);
    let run = attached_late(trace(&["--args"]), &program, &["never", "", "lazy", "wait"]);
    assert_contains(&table(&run, "launch", "args_incomplete")[0], "makes system call");
    assert_eq!(run.each("launch", "/args/2/value")[1..], ["0x000000c8", "0x0000012c"]);
}

#[test]
fn a_kernel_without_parameters_lacks_none() {
    let (_workshop, program) = built("arguments", Runtime::CudaHeader);
    let run = attached_late(trace(&["--args"]), &program, &["never", "", "bare", "wait"]);
    assert_eq!(table(&run, "launch", "args args_incomplete"), ["[] null"; 3]);
}

#[test]
fn after_a_late_attach_the_programs_own_embedded_code_is_searched() {
    let workshop = acctrace_tests::Workshop::default();
    let object = workshop.nvcc("kernels.o", &["-c", "-G", "-arch=sm_90"]);
    let embedded = workshop.path("embedded.o");
    let mut objcopy = std::process::Command::new("objcopy");
    objcopy
        .args(["--only-section=.nv_fatbin", "--strip-all"])
        .arg(object)
        .arg(&embedded)
        .run()
        .with_status(0);
    let program = workshop.program_with(
        "arguments",
        Runtime::CudaHeader,
        &[embedded.to_str().unwrap(), "-Wl,-z,noexecstack"],
    );
    let run = attached_late(trace(&["--args"]), &program, &["never", "", MANGLED_SCALE, "wait"]);
    assert_three_launches(&run, NAMED);
}

#[test]
fn a_mangled_name_alone_gives_what_it_can_and_a_plain_one_nothing() {
    let (_workshop, program) = built("arguments", Runtime::HipStandIn);
    let run = from_the_start(trace(&["--args"]), &program, &["never", "", MANGLED_SCALE]);
    let launch = &run.each("launch", "")[1];
    assert!(of_each_argument(launch, "value").ends_with("0.1, 200, null"), "{launch}");
    assert_contains(&fields(launch, "args_incomplete"), "no known size");

    let run = from_the_start(trace(&["--args"]), &program, &["never", "", SCALE]);
    assert_eq!(table(&run, "launch", "args"), ["[]"; 3]);
    assert_contains(&table(&run, "launch", "args_incomplete")[2], "parameters are not known");
}

#[test]
fn a_condition_on_a_scalar_chooses_the_stop_and_info_launch_shows_all() {
    let (workshop, program) = built("arguments", Runtime::CudaHeader);
    let cubin = workshop.cubin(&["-G"]);
    let arguments = ["file", cubin.to_str().unwrap(), SCALE];
    let mut debugger = batch("scale", &["info launch"]);
    debugger.args(["--if", "count > 250 && factor == 0.1"]);
    let text = table(&from_the_start(debugger, &program, &arguments), "result", "text").concat();
    for part in [
        "float* data = 0x",
        "(64 bytes into the 4096 at 0x",
        "float factor = 0.1",
        "int count = 300",
    ] {
        assert_contains(&text, part);
    }

    let run = from_the_start(trace(&["--if", "arg2 != 200"]), &program, &arguments);
    assert_eq!(table(&run, "launch", "kernel args"), ["scale null"; 2]);
    let run = from_the_start(trace(&["--if", "cuont > 1"]), &program, &arguments);
    assert_contains(&run.stderr, "needs a number 'cuont'");
    assert_contains(&run.stderr, "int count = 100");
}

#[test]
fn opencl_arguments_are_those_set_on_the_kernel() {
    let (_workshop, program) = built("opencl_activity", Runtime::Pocl);
    let launch = &from_the_start(trace(&["--args"]), &program, &[]).each("launch", "")[0];
    assert_eq!(
        of_each_argument(launch, "type name size"),
        "float* data 8, float factor 4, int count 4, int* scratch 128"
    );
    assert!(of_each_argument(launch, "value").ends_with("2.5, 6, null"));
    assert_eq!(fields(&launch["args"][0]["allocation"], "bytes offset"), "4096 0");

    let launch = &attached_late(trace(&["--args"]), &program, &["wait"]).each("launch", "")[0];
    assert!(of_each_argument(launch, "value").ends_with("null, 6, null"));
    assert_eq!(launch["args"][0]["allocation"]["bytes"], 4096);
    assert_contains(&fields(launch, "args_incomplete"), "set before the trace");

    let text = from_the_start(acctrace(&["trace", "--args"]), &program, &[]).stdout;
    assert_contains(&text, "scratch = 128 bytes of local memory");
    assert_contains(&text, "  scale\n             float* data = 0x");
    assert_contains(&text, " (4096 bytes)\n             float factor = 2.5\n");
}
