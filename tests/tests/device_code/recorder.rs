//! The recorder in `tests/hardware/record` gets a GPU so rarely that it must not rot meanwhile.

use std::{fs, process::Command};

use acctrace_cuda::IMAGES;
use acctrace_tests::{
    Workshop,
    device_code::{cuda_tool, nvcc_folder, output_of},
};

use crate::{declarations::declaration, images::assert_layouts};

const RECORDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hardware/record");

#[test]
fn its_kernel_has_the_parameters_that_it_reads() {
    let workshop = Workshop::default();
    let options = ["-cubin", "-arch=sm_90", "-G", "kernels.cu", "-o"];
    output_of(cuda_tool("nvcc").current_dir(RECORDER).args(options).arg(workshop.path("cubin")));
    let image = fs::read(workshop.path("cubin")).unwrap();
    let places = vec![(0, 8), (8, 8), (16, 8), (24, 8)];
    assert_layouts(IMAGES, &image, &vec![("blend".to_owned(), places)]);
    assert!(declaration(IMAGES, &image, "blend").starts_with("int* out, "));
}

#[test]
fn its_programs_compile() {
    let headers = nvcc_folder().join("targets/x86_64-linux/include");
    let options = ["-fsyntax-only", "-Wall", "-Werror", "target.c", "memory.c", "-I"];
    output_of(Command::new("gcc").current_dir(RECORDER).args(options).arg(headers));
}
