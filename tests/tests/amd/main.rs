//! AMD's debugger library: the real one without a device, and a stand-in that has one.

mod relay;
mod stand_in;

#[test]
fn the_real_library_loads() {
    let library = acctrace_tests::dbgapi_folder().join("lib/librocm-dbgapi.so.0");
    let mut loader = std::process::Command::new("ldd");
    let report = acctrace_tests::device_code::output_of(loader.arg("-r").arg(library));
    assert!(!report.contains("not found") && !report.contains("undefined"), "{report}");
}
