//! The stand-in itself, under a client of its own: the other tests rely on its being strict.

use std::process::Command;

use acctrace_tests::{AmdGpu, CommandExt as _, Runtime, Workshop, assert_contains, dbgapi_folder};

/// The client checks each answer, and how the program ends. This returns what both printed.
fn debug(gpu: &AmdGpu, mode: &str) -> String {
    let (workshop, real) = (Workshop::default(), dbgapi_folder().display().to_string());
    let flags: [&str; 4] = [
        &format!("-I{real}/include"),
        &gpu.path("librocm-dbgapi.so.0").display().to_string(),
        &format!("{real}/lib/librocm-dbgapi.so.0"),
        &format!("-Wl,-rpath,{real}/lib"),
    ];
    let client = workshop.program_with("device/dbgapi_client", Runtime::None, &flags);
    Command::new(client).args([&gpu.program, &gpu.kernels]).arg(mode).run().with_status(0).stdout
}

#[test]
fn the_stand_in_notes_each_broken_rule() {
    let gpu = AmdGpu::default();
    assert_contains(&debug(&gpu, "reduce"), "memory://");
    let notes = gpu.notes();
    let calls = notes.lines().filter_map(|it| it.strip_prefix("violation: ")?.split(':').next());
    let expected = "process_attach wave_resume wave_stop event_processed wave_resume \
        displaced_stepping_complete";
    assert_eq!(Vec::from_iter(calls).join(" "), expected, "{notes}");
}

#[test]
fn the_stand_in_reports_watchpoints_and_faults() {
    for architecture in ["gfx90a", "gfx1030"] {
        let gpu = AmdGpu::new(architecture, &["lazy", "file_uri"]);
        assert_contains(&debug(&gpu, "matmul"), "matmul is right");
        assert_contains(&debug(&gpu, "fault"), "/code%20objects#offset=8192&size=");
        gpu.assert_no_violation();
    }
}
