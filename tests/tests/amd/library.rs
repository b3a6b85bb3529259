//! AMD's own library as far as it goes without a device, and libraries that cannot be used.

use std::{fs, path::PathBuf};

use acctrace_tests::{AmdGpu, assert_contains, dbgapi_folder};

use crate::{assert_ends_right, at_launch};

const LIBRARY: &str = "librocm-dbgapi.so.0";

/// Each command that needs the library gives the reasons. Buffers and the host stay usable.
#[track_caller]
fn assert_refused(gpu: &AmdGpu, reasons: &[&str]) {
    let mut prompt = at_launch(gpu, "matmul");
    for command in ["enter", "info kernels"] {
        let error = prompt.error(command);
        reasons.iter().for_each(|reason| assert_contains(&error, reason));
    }
    assert_eq!(prompt.print("a[9]"), "4.5");
    assert_contains(&prompt.text("bt"), "in main at ");
    assert_ends_right(gpu, prompt);
}

fn with_library(folder: PathBuf) -> AmdGpu {
    let gpu = AmdGpu::default();
    fs::copy(folder.join("lib").join(LIBRARY), gpu.path(LIBRARY)).unwrap();
    gpu
}

#[test]
fn the_real_library_finds_no_driver() {
    assert_refused(&with_library(dbgapi_folder()), &["no /dev/kfd", "--device /dev/kfd"]);
}

#[test]
fn the_library_of_rocm_5_is_refused_by_name() {
    let gpu = with_library(dbgapi_folder().join("old"));
    let named = format!("{} has version 0.70.", gpu.path(LIBRARY).display());
    assert_refused(&gpu, &[&named, "install rocm-dbgapi of ROCm 6.2"]);
}

#[test]
fn a_version_with_unknown_signatures_is_refused() {
    let gpu = AmdGpu::new("gfx90a", &["version=0.83"]);
    assert_refused(&gpu, &["has version 0.83.", "update acctrace"]);
}

#[test]
fn a_missing_or_damaged_library_is_named() {
    let gpu = AmdGpu::default();
    fs::write(gpu.path(LIBRARY), "text").unwrap();
    assert_refused(&gpu, &[gpu.path(LIBRARY).to_str().unwrap(), "install rocm-dbgapi"]);
    fs::remove_file(gpu.path(LIBRARY)).unwrap();
    assert_refused(&gpu, &["librocm-dbgapi.so.0: cannot open", "install rocm-dbgapi"]);
}
