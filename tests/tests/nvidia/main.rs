//! NVIDIA's real libcuda, never initialised: its launch functions are entered and return an error.

mod debugger;

use acctrace_tests::{
    CommandExt as _, NVIDIA_DRIVERS, Runtime, Workshop, acctrace, assert_contains,
    assert_stops_service_at_matmul, batch, exported_launch_functions, nvidia_folder,
};

#[test]
fn a_running_service_stops_at_its_next_launch() {
    for driver in NVIDIA_DRIVERS {
        let launch = assert_stops_service_at_matmul(Runtime::Nvidia(driver), "*");
        let reason = launch["unnamed_reason"].as_str().unwrap();
        assert_contains(reason, "cuFuncGetName returned error 3; cuKernelGetName returned error");
    }
}

/// The program is compiled against NVIDIA's cuda.h, so this also checks each structure's layout.
#[test]
fn every_entry_point_gives_one_record() {
    for driver in NVIDIA_DRIVERS {
        let workshop = Workshop::default();
        let program = workshop.program("cuda_entry_points", Runtime::Nvidia(driver));
        let run = acctrace(&["trace", "--json"]).launching(&program, &[]).run().with_status(0);
        run.assert_launches_as_announced(14);
        let exported =
            exported_launch_functions(&nvidia_folder(driver).join("cuda-compat/libcuda.so.1"));
        assert_eq!(run.each("runtime_load", "/entry_points"), [exported]);
    }
}

#[test]
fn a_name_that_the_driver_refuses_is_explained() {
    let workshop = Workshop::default();
    let steps = workshop.program("steps", Runtime::Nvidia(NVIDIA_DRIVERS[0]));
    let run = batch("matmul", &[]).launching(&steps, &["matmul"]).run().with_status(0);
    assert_contains(&run.stderr, "which only '*' matches: cuFuncGetName returned error 3");
}

/// Without a device the launch ignores its handle, but the name function follows it.
#[test]
fn a_handle_that_points_nowhere_does_no_harm() {
    for driver in NVIDIA_DRIVERS {
        let workshop = Workshop::default();
        let steps = workshop.program("steps", Runtime::Nvidia(driver));
        let run = batch("*", &["c", "c"]).launching(&steps, &["unmapped", "other", ":again"]).run();
        let reasons = run.with_status(0).each("stop", "/launch/unnamed_reason");
        assert_eq!(reasons.len(), 3);
        assert_contains(reasons[0].as_str().unwrap(), "would crash on the address");
    }
}
