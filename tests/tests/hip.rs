//! Debian's real libamdhip64 as far as it goes without a GPU, and a stand-in for the rest.

use acctrace_tests::{
    CommandExt as _, Runtime, Workshop, acctrace, assert_stops_service_at_matmul, batch,
    exported_launch_functions,
};

#[test]
fn a_running_service_stops_at_its_next_matmul() {
    for runtime in [Runtime::Amd, Runtime::HipStandIn] {
        let launch = assert_stops_service_at_matmul(runtime, "matmul");
        assert_eq!(launch["kernel"], "matmul(float const*, float const*, float*, int)");
        assert_eq!(launch["name_source"], "host_symbol");
    }
}

#[test]
fn every_entry_point_gives_one_record() {
    for runtime in [Runtime::Amd, Runtime::HipStandIn] {
        let workshop = Workshop::default();
        let program = workshop.program("hip_entry_points", runtime);
        let run = acctrace(&["trace", "--json"]).launching(&program, &[]).run();
        let library = &run.each("runtime_load", "/path")[0];
        run.assert_launches_as_announced(exported_launch_functions(
            library.as_str().unwrap().as_ref(),
        ));
    }
}

#[test]
fn a_stub_without_a_symbol_is_named_by_the_runtime() {
    let workshop = Workshop::default();
    let program = workshop.program("hip_registered_stub", Runtime::HipStandIn);
    let run = batch("matmul", &[]).launching(&program, &[]).run().with_status(0);
    assert_eq!(run.each("stop", "/launch/name_source"), ["__hipRegisterFunction"]);
}
