//! Damaged and enormous images. `ACCTRACE_MUTATIONS` sets how many changes each image gets.

use std::{env, fs};

use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_signature::describe;
use acctrace_tests::Random;
use acctrace_tests::{
    Workshop,
    device_code::{MANGLED_SCALE, SCALE},
};

use crate::{amd::compressed_forms, images::locate, oracles::cuobjdump};

fn mutate(random: &mut Random, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..1 << random.below(6) {
        // Headers and tables are at the two ends.
        let reach = bytes.len().min([128, 8192, usize::MAX][random.below(3)]);
        let distance = random.below(reach);
        let at = [distance, bytes.len() - 1 - distance][random.below(2)];
        let (width, byte) = (1 << random.below(4), [0, 0xff, random.below(256)][random.below(3)]);
        bytes[at..].iter_mut().take(width).for_each(|each| *each = byte as u8);
    }
    if random.below(8) == 0 {
        bytes.truncate(random.below(original.len()));
    }
    bytes
}

fn mutations() -> usize {
    env::var("ACCTRACE_MUTATIONS").map_or(500, |count| count.parse().unwrap())
}

fn assert_survives_mutation(format: &dyn ImageFormat, original: &[u8]) {
    let (mut random, mut found, mut refused) = (Random(0x9e37_79b9_7f4a_7c15), 0, 0);
    for round in 0..mutations() {
        let image = mutate(&mut random, original);
        if let Ok(extent) = locate(format, &image) {
            assert!(extent.start == 0 && extent.end <= 2 << 30, "round {round}: {extent:?}");
        }
        let symbol = [SCALE, MANGLED_SCALE, "odd", "large"][round % 4];
        match format.parameters(&image, symbol) {
            Ok(Some(layout)) => {
                found += 1;
                let mut end = 0;
                for each in describe(symbol, Some(layout)).unwrap() {
                    let (offset, size) = (each.offset.unwrap_or(end), each.size.unwrap());
                    assert!(offset >= end && size <= 1 << 20, "round {round}: {each:?}");
                    end = offset + size;
                }
            }
            Ok(None) | Err(_) => refused += 1,
        }
    }
    assert!(found > 0 && refused > 0, "the changes spoilt {refused} images and spared {found}");
}

#[test]
fn mutated_nvidia_images() {
    let workshop = Workshop::default();
    let survives = |file| assert_survives_mutation(acctrace_cuda::IMAGES, &fs::read(file).unwrap());
    survives(workshop.cubin(&["-G"]));
    survives(workshop.nvcc("ptx", &["-ptx"]));
    for mode in ["--compress-mode=none", "--compress-mode=speed", "--compress-mode=size"] {
        survives(workshop.fatbin(&["-Xfatbin=-compress-all", mode]));
    }
}

#[test]
fn mutated_amd_images() {
    let workshop = Workshop::default();
    let bundle = fs::read(workshop.amdgpu_bundle(&["-g"])).unwrap();
    let plain = fs::read(workshop.amdgpu_bundle(&[])).unwrap();
    let mut images = compressed_forms(&workshop, &plain);
    let code_object = bundle.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    images.extend([bundle[code_object..].to_vec(), bundle]);
    images.iter().for_each(|image| assert_survives_mutation(acctrace_hip::IMAGES, image));
}

#[test]
fn mutated_names_never_move_a_parameter() {
    let workshop = Workshop::default();
    let (cubin, mut random) = (workshop.cubin(&[]), Random(1));
    let image = fs::read(&cubin).unwrap();
    for (symbol, places) in cuobjdump(&cubin) {
        let layout = acctrace_cuda::IMAGES.parameters(&image, &symbol).unwrap();
        for _ in 0..mutations() {
            let mut changed = symbol.clone();
            for _ in 0..=random.below(3) {
                let part = ["Dp", "P", "K", "T_", "S1_", "I", "J", "E", "F", "Z", "9", "i", ""];
                let at = random.below(changed.len());
                changed.replace_range(at..at + random.below(2), part[random.below(part.len())]);
            }
            let found = describe(&changed, layout.clone()).unwrap();
            let found = found.iter().map(|each| (each.offset.unwrap(), each.size.unwrap()));
            assert_eq!(found.collect::<Vec<_>>(), places, "{changed}");
        }
    }
}

#[test]
fn a_search_through_thousands_of_containers_is_bounded() {
    let (workshop, format) = (Workshop::default(), acctrace_cuda::IMAGES);
    let options = ["-fatbin", "-Xfatbin=-compress-all", "-gencode=arch=compute_90,code=sm_90"];
    let other = fs::read(workshop.nvcc("other", &options)).unwrap();
    let wanted = workshop.nvcc("wanted", &[&options[..], &["-Dlarge=needle"]].concat());
    let wanted = fs::read(wanted).unwrap();
    let expected = format.parameters(&wanted, "needle");
    assert!(matches!(expected, Ok(Some(_))));
    let after = |count| [other.repeat(count), wanted.clone(), other.repeat(10_000)].concat();
    assert_eq!(format.parameters(&after(3000), "needle"), expected);
    assert_eq!(format.parameters(&after(10_000), "needle"), Err(ImageError::OverBudget));
}
