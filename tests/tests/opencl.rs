//! The real OpenCL loader and PoCL, whose kernels run on the processor.

use acctrace_tests::{
    CommandExt as _, Runtime, Workshop, acctrace, assert_contains, assert_stops_service_at_matmul,
    batch,
};
use serde_json::json;

#[test]
fn a_running_service_stops_at_its_next_matmul() {
    let launch = assert_stops_service_at_matmul(Runtime::Pocl, "matmul");
    assert_eq!((&launch["kernel"], &launch["name_source"]), (&json!("matmul"), &json!("memory")));
}

#[test]
fn every_entry_point_gives_one_record() {
    let workshop = Workshop::default();
    let program = workshop.program("opencl_entry_points", Runtime::Pocl);
    let run = acctrace(&["trace", "--json"]).launching(&program, &[]).run().with_status(0);
    run.assert_launches_as_announced(6);
    assert_eq!(run.each("launch", "/work_items")[2], json!([17, 1, 1]));
}

#[test]
fn a_match_at_a_released_kernels_address_is_not_missed() {
    let workshop = Workshop::default();
    let program = workshop.program("opencl_handle_reuse", Runtime::Pocl);
    let run = batch("matmul", &[]).launching(&program, &[]).run().with_status(0);
    assert_eq!(run.each("stop", "/launch/kernel"), ["matmul"]);
}

#[test]
fn the_demo_steps_into_its_kernel_and_then_computes_the_product() {
    let run = acctrace(&["demo"]).env("CUDA_VISIBLE_DEVICES", "").run().with_status(0);
    let sum: usize = (0..64).map(|k| (36 * 64 + k) % 7 * ((k * 64 + 19) % 5)).sum();
    let locals = format!("column = 19\nrow = 36\nsum = {sum}\n");
    let (_, host_stack) = run.stdout.split_once("(acctrace) target host").unwrap();
    for part in ["stopped at a launch of matmul", "grid         4x4x1", "$1 = 5\n", &locals] {
        assert_contains(&run.stdout, part);
    }
    assert_contains(host_stack, "demo/ffi.rs:");
    assert_contains(&run.stderr, "the demo's product is correct");
}

#[test]
fn without_a_device_the_demo_and_doctor_say_what_to_install() {
    let workshop = Workshop::default();
    let hidden = [("CUDA_VISIBLE_DEVICES", "".into()), ("OCL_ICD_VENDORS", workshop.path(""))];
    assert_contains(
        &acctrace(&["demo"]).envs(hidden.clone()).run().with_status(1).stderr,
        "apt install pocl-opencl-icd",
    );
    assert_contains(
        &acctrace(&["doctor"]).envs(hidden).run().with_status(0).stdout,
        "fix: sudo apt install pocl",
    );
}

#[test]
fn doctor_finds_this_host_fit() {
    let checks = acctrace(&["doctor", "--json"]).run().with_status(0).records();
    for name in ["bpf", "load detection", "ptrace", "opencl"] {
        assert_eq!(
            checks.iter().find(|check| check["name"] == name).unwrap()["status"],
            "ok",
            "{name}"
        );
    }
}
