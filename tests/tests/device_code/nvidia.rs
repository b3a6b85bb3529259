//! nvcc's output, compared with cuobjdump.

use std::fs;

use acctrace_cuda::IMAGES;
use acctrace_model::parameter::ImageError;
use acctrace_tests::{Workshop, device_code::source};

use crate::{
    declarations::{assert_names_and_types, assert_types_without_names, declaration},
    images::{KERNELS, assert_layouts, assert_located, locate, registered, section},
    oracles::cuobjdump,
};

const SM_80: &str = "-gencode=arch=compute_80,code=sm_80";
const SM_90: &str = "-gencode=arch=compute_90,code=sm_90";
const SM_120: &str = "-gencode=arch=compute_120,code=sm_120";

#[test]
fn cubins_of_each_generation() {
    let workshop = Workshop::default();
    for architecture in ["-arch=sm_75", "-arch=sm_90a", "-arch=sm_100", "-arch=sm_120"] {
        let cubin = workshop.nvcc("cubin", &["-cubin", architecture]);
        let (image, expected) = (fs::read(&cubin).unwrap(), cuobjdump(&cubin));
        assert_eq!(expected.len(), KERNELS);
        assert_layouts(IMAGES, &image, &expected);
        assert_located(IMAGES, &image);
        assert_types_without_names(IMAGES, &image);
    }
}

#[test]
fn debug_builds_have_names() {
    let workshop = Workshop::default();
    let unlinked = workshop.nvcc("unlinked", &["-cubin", "-G", "-rdc=true"]);
    for file in [workshop.cubin(&["-G"]), workshop.fatbin(&["-G"]), unlinked] {
        let (image, expected) = (fs::read(&file).unwrap(), cuobjdump(&file));
        assert_eq!(expected.len(), KERNELS);
        assert_layouts(IMAGES, &image, &expected);
        assert_located(IMAGES, &image);
        assert_names_and_types(IMAGES, &image);
    }
}

#[test]
fn fat_binaries_in_each_compression() {
    let workshop = Workshop::default();
    for (mode, flags) in [("none", 0), ("speed", 0x20), ("size", 0x80)] {
        let mode = format!("--compress-mode={mode}");
        let options = ["-fatbin", "-Xfatbin=-compress-all", &mode, SM_80, SM_90, SM_120];
        let fatbin = workshop.nvcc("fatbin", &options);
        let (image, expected) = (fs::read(&fatbin).unwrap(), cuobjdump(&fatbin));
        assert_eq!(image[57] & 0xa0, flags, "nvcc chose another compression for {mode}");
        assert_eq!(expected.len(), 3 * KERNELS);
        assert_layouts(IMAGES, &image, &expected);
        assert_located(IMAGES, &image);
    }
}

#[test]
fn ptx_has_the_layout_that_it_compiles_to() {
    let workshop = Workshop::default();
    let expected = cuobjdump(&workshop.cubin(&[]));
    assert_eq!(expected.len(), KERNELS);
    let text = fs::read(workshop.nvcc("ptx", &["-ptx", "-arch=sm_90"])).unwrap();
    assert_layouts(IMAGES, &text, &expected);
    assert_eq!(locate(IMAGES, &[&text[..], b"\0more"].concat()), Ok(0..text.len() as u64));
    assert!(matches!(locate(IMAGES, &text), Err(ImageError::Unreadable(_))));
    assert_eq!(locate(IMAGES, b"kernels.cubin\0"), Err(ImageError::Unrecognised));
    for mode in ["--compress-mode=none", "--compress-mode=speed", "--compress-mode=size"] {
        let fatbin = workshop.nvcc("fatbin", &["-fatbin", "-arch=compute_90", mode]);
        assert_layouts(IMAGES, &fs::read(fatbin).unwrap(), &expected);
    }
}

#[test]
fn programs_of_several_source_files() {
    let workshop = Workshop::default();
    let options = [&source("more_kernels.cu")[..], SM_90, "-G", "-Xcompiler=-no-pie"];
    // With relocatable device code, the linker joins the files' DWARF.
    for linking in ["-rdc=false", "-rdc=true"] {
        let program = workshop.nvcc("program", &[&options[..], &[linking]].concat());
        let (whole, expected) = (section(&program, IMAGES.section()), cuobjdump(&program));
        assert_eq!(expected.len(), KERNELS + 3);
        assert_layouts(IMAGES, &whole, &expected);
        assert_names_and_types(IMAGES, &whole);
        assert_eq!(declaration(IMAGES, &whole, "second"), "unsigned int* target, double amount");
        assert_layouts(
            IMAGES,
            &registered(IMAGES, &program, ".nvFatBinSegment").concat(),
            &expected,
        );
    }
}

#[test]
fn architectures_that_disagree_are_an_error() {
    let workshop = Workshop::default();
    let program = workshop.nvcc("program", &[&source("more_kernels.cu"), SM_80, SM_90]);
    let (disputed, agreed): (Vec<_>, _) =
        cuobjdump(&program).into_iter().partition(|(symbol, _)| symbol == "over_aligned");
    assert_ne!(disputed[0], disputed[1]);
    let image = section(&program, IMAGES.section());
    assert_eq!(IMAGES.parameters(&image, "over_aligned"), Err(ImageError::CopiesDisagree));
    assert_layouts(IMAGES, &image, &agreed);
}
