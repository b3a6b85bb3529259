//! The output of hipcc and clang, compared with llvm-readelf.

use std::{
    fs,
    io::Read as _,
    path::{Path, PathBuf},
};

use acctrace_hip::IMAGES;
use acctrace_model::parameter::ImageError;
use acctrace_tests::{
    Workshop,
    device_code::{llvm_tool, output_of, source},
};

use crate::{
    declarations::{assert_names_and_types, assert_types_without_names, declaration, values},
    images::{KERNELS, assert_layouts, assert_located, registered, section},
    oracles::{Layouts, readelf},
};

const TARGETS: &str = "hipv4-amdgcn-amd-amdhsa--gfx906,hipv4-amdgcn-amd-amdhsa--gfx1030";

fn unbundle(workshop: &Workshop, bundle: &[u8]) -> [PathBuf; 2] {
    let (input, outputs) = (workshop.path("input"), ["a.co", "b.co"].map(|n| workshop.path(n)));
    fs::write(&input, bundle).unwrap();
    let mut bundler = llvm_tool("clang-offload-bundler");
    bundler.args(["--unbundle", "--type=o", "--targets", TARGETS, "--input"]).arg(input);
    output_of(bundler.args(outputs.iter().flat_map(|path| [Path::new("--output"), path])));
    outputs
}

fn layouts_in(workshop: &Workshop, bundle: &[u8]) -> Layouts {
    unbundle(workshop, bundle).iter().flat_map(|code_object| readelf(code_object)).collect()
}

fn rebundle(workshop: &Workshop, inputs: &[PathBuf; 2], version: &str) -> Vec<u8> {
    let mut bundler = llvm_tool("clang-offload-bundler");
    bundler.env("COMPRESSED_BUNDLE_FORMAT_VERSION", version);
    // Every bundle has an entry for the host, which is empty.
    bundler
        .args([&format!("--targets=host-x86_64-unknown-linux-gnu,{TARGETS}"), "--input=/dev/null"]);
    bundler.args(["--compress", "--type=o", "--output"]).arg(workshop.path("packed"));
    output_of(bundler.args(inputs.iter().flat_map(|path| [Path::new("--input"), path])));
    fs::read(workshop.path("packed")).unwrap()
}

/// Each version with zstd and with zlib. This bundler still reads version 1 and zlib, but no
/// longer writes them, so they are made here.
pub(crate) fn compressed_forms(workshop: &Workshop, bundle: &[u8]) -> Vec<Vec<u8>> {
    let code_objects = unbundle(workshop, bundle);
    let [two, three] = ["2", "3"].map(|version| rebundle(workshop, &code_objects, version));
    assert_eq!([&two[4..8], &three[4..8]], [[2, 0, 1, 0], [3, 0, 1, 0]]);
    let mut zlib = Vec::new();
    flate2::read::ZlibEncoder::new(bundle, Default::default()).read_to_end(&mut zlib).unwrap();
    let size = |size: usize, width: usize| size.to_le_bytes()[..width].to_vec();
    let with_zlib = |version: u8, sizes: &[Vec<u8>]| {
        [&b"CCOB"[..], &[version, 0, 0, 0], &sizes.concat(), &[0; 8], &zlib].concat()
    };
    vec![
        [&b"CCOB\x01\0\x01\0"[..], &two[12..]].concat(),
        two,
        three,
        with_zlib(1, &[size(bundle.len(), 4)]),
        with_zlib(2, &[size(24 + zlib.len(), 4), size(bundle.len(), 4)]),
        with_zlib(3, &[size(32 + zlib.len(), 8), size(bundle.len(), 8)]),
    ]
}

#[test]
fn bundles_and_their_code_objects() {
    let workshop = Workshop::default();
    let bundle = fs::read(workshop.amdgpu_bundle(&[])).unwrap();
    assert_located(IMAGES, &bundle);
    assert_types_without_names(IMAGES, &bundle);
    assert_eq!(IMAGES.parameters(&bundle, "scale.kd"), IMAGES.parameters(&bundle, "scale"));
    for code_object in unbundle(&workshop, &bundle) {
        let (image, expected) = (fs::read(&code_object).unwrap(), readelf(&code_object));
        assert_eq!(expected.len(), KERNELS);
        assert_layouts(IMAGES, &bundle, &expected);
        assert_layouts(IMAGES, &image, &expected);
        assert_located(IMAGES, &image);
    }
}

#[test]
fn compressed_bundles_with_names() {
    let workshop = Workshop::default();
    let bundle = fs::read(workshop.amdgpu_bundle(&["-g"])).unwrap();
    let forms = compressed_forms(&workshop, &bundle);
    for image in &forms {
        let expected = layouts_in(&workshop, image);
        assert_eq!(expected.len(), 2 * KERNELS);
        assert_layouts(IMAGES, image, &expected);
        assert_located(IMAGES, image);
        assert_names_and_types(IMAGES, image);
    }
    assert_layouts(IMAGES, &forms.join(&[0; 5][..]), &layouts_in(&workshop, &bundle));
}

#[test]
fn programs_of_several_source_files() {
    let workshop = Workshop::default();
    for linking in ["-fno-gpu-rdc", "-fgpu-rdc"] {
        // Unoptimised kernels keep their hidden arguments.
        let options = [&source("more_kernels.cu")[..], "-g", "-O0", "-no-pie", linking];
        let program = workshop.hipcc("program", &options);
        let mut bundles = registered(IMAGES, &program, ".hipFatBinSegment");
        bundles.dedup();
        let expected: Vec<_> = bundles.iter().flat_map(|one| layouts_in(&workshop, one)).collect();
        assert_eq!(expected.len(), 2 * (KERNELS + 3));
        let whole = section(&program, IMAGES.section());
        assert_layouts(IMAGES, &whole, &expected);
        assert_names_and_types(IMAGES, &whole);
        assert_eq!(declaration(IMAGES, &whole, "second"), "unsigned int* target, double amount");
    }
}

/// An object that is not linked, so that all its DWARF strings need relocation.
fn opencl_object(workshop: &Workshop, name: &str, option: &str) -> PathBuf {
    let mut clang = llvm_tool("clang");
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-O0", "-c", option]);
    output_of(clang.arg(source("kernels.cl")).arg("-o").arg(workshop.path(name)));
    workshop.path(name)
}

#[test]
fn opencl_names_come_from_metadata_or_relocated_dwarf() {
    let workshop = Workshop::default();
    for (option, step) in
        [("-cl-kernel-arg-info", "0xc0c0"), ("-g", "-16192"), ("-gdwarf-4", "-16192")]
    {
        let object = opencl_object(&workshop, "object", option);
        let (image, expected) = (fs::read(&object).unwrap(), readelf(&object));
        assert_eq!(expected.len(), 1);
        assert_layouts(IMAGES, &image, &expected);
        assert_eq!(
            declaration(IMAGES, &image, "shift"),
            "float* data, int* scratch, uint count, float3 by, Step step"
        );
        let vector = "{-6.023529, -6.023529, -6.023529}";
        assert_eq!(values(IMAGES, &image, "shift")[2..], ["3233857728", vector, step]);
    }
}

#[test]
fn architectures_that_disagree_are_an_error() {
    let workshop = Workshop::default();
    let objects =
        [("a", "-w"), ("b", "-DWIDE")].map(|(name, option)| opencl_object(&workshop, name, option));
    let bundle = rebundle(&workshop, &objects, "3");
    assert_eq!(IMAGES.parameters(&bundle, "shift"), Err(ImageError::CopiesDisagree));
}
