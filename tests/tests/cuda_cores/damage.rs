//! Damaged cores get an explanation, and never a crash.

use std::{fs, path::Path};

use acctrace_tests::{CommandExt as _, Finished, Random, Workshop, acctrace, assert_contains};
use object::{Object as _, ObjectSection as _};

use crate::opening::small;

const COMMANDS: [&str; 8] = [
    "bt full",
    "info registers",
    "info lanes",
    "info kernels",
    "print weights",
    "x/4xw c0#8",
    "info line product",
    "focus thread 0,4",
];

fn try_commands(core: &Path, bytes: &[u8]) -> Finished {
    fs::write(core, bytes).unwrap();
    let mut command = acctrace(&["open", "--batch"]);
    let finished = command.arg(core).args(COMMANDS.iter().flat_map(|each| ["--ex", each])).run();
    let has_crashed = ["panicked", "helper"].iter().any(|word| finished.stderr.contains(word));
    assert!(matches!(finished.status.code(), Some(0 | 1)) && !has_crashed, "{finished:?}");
    finished
}

fn word(bytes: &[u8], at: usize) -> usize {
    u64::from_le_bytes(bytes[at..][..8].try_into().unwrap()) as usize
}

/// Where the header is of the first section of that `CudbgSectionHeaderTypes` that has contents.
fn header_of(core: &[u8], kind: u8) -> usize {
    (word(core, 40)..core.len())
        .step_by(64)
        .find(|at| core[at + 4..][..4] == [kind, 0, 0, 0x80] && word(core, at + 32) != 0)
        .unwrap()
}

#[test]
fn what_is_wrong_is_named() {
    let workshop = Workshop::default();
    let core = workshop.cuda_core(&small(
        &workshop.cubin_of("device/conformance.cu", 90, &["-G"]),
        580,
        true,
    ));
    let whole = fs::read(&core).unwrap();
    try_commands(&core, &whole).with_status(0);
    for length in [64, whole.len() / 2, whole.len() - 1] {
        assert_contains(&try_commands(&core, &whole[..length]).with_status(1).stderr, "cut short");
    }
    let (devices, grids, lanes) =
        (header_of(&whole, 9), header_of(&whole, 12), header_of(&whole, 15));
    for (at, value, message) in [
        (devices + 32, 0, "no table of devices"),
        (devices + 56, 0, "has rows of 0"),
        (devices + 24, u64::MAX, "cut short"),
        (grids + 32, 0, "lacks grid 3"),
        (lanes + 32, 56, "lacks some of its lanes"),
    ] {
        let mut bytes = whole.clone();
        bytes[at..][..8].copy_from_slice(&u64::to_le_bytes(value));
        assert_contains(&try_commands(&core, &bytes).with_status(1).stderr, message);
    }
    let mut without_code = whole.clone();
    without_code[word(&whole, header_of(&whole, 7) + 24)] = 0;
    assert_contains(&try_commands(&core, &without_code).stdout, "warp illegal address");
    assert_contains(
        &try_commands(&core, b"\x1f\x8b\x08\0\0\0\0\0\0\x03").with_status(1).stderr,
        "gunzip",
    );
}

#[test]
fn random_damage_crashes_nothing() {
    let (workshop, mut random) = (Workshop::default(), Random(6));
    for (program, option, kernel) in [
        ("device/conformance.cu", "-G", "matmul"),
        ("cores/scenes.cu", "-lineinfo", crate::scene::GATHER),
    ] {
        let cubin = workshop.cubin_of(program, 90, &[option]);
        let mut description = small(&cubin, 590, true).replace("matmul", kernel);
        if option != "-G" {
            description = description.replace("_Z7productff+0x50", &format!("{kernel}+0x3aa0"));
        }
        let core = workshop.cuda_core(&description);
        let whole = fs::read(&core).unwrap();
        let (start, image) = (word(&whole, header_of(&whole, 7) + 24), fs::read(cubin).unwrap());
        let file = object::File::parse(&*image).unwrap();
        let is_read = |name: &str| {
            [".debug_", ".symtab", ".nv_debug_info_reg_sass", ".nv.info."]
                .iter()
                .any(|it| name.starts_with(it))
        };
        let in_cubin = file
            .sections()
            .filter(|each| is_read(each.name().unwrap()))
            .filter_map(|each| each.file_range());
        let mut regions = Vec::from_iter(
            in_cubin.map(|(at, size)| start + at as usize..start + (at + size) as usize),
        );
        regions.retain(|region| !region.is_empty());
        regions.push(start + word(&image, 40)..start + image.len());
        regions.extend([0..64, word(&whole, 40)..whole.len(), word(&whole, 40)..whole.len()]);
        let tables = [8, 9, 10, 11, 12, 13, 14, 15, 21].map(|kind| header_of(&whole, kind));
        regions.extend(
            tables.map(|at| word(&whole, at + 24)..word(&whole, at + 24) + word(&whole, at + 32)),
        );
        let mut opened = 0;
        for region in regions.iter().cycle().take(6 * regions.len()) {
            let mut bytes = whole.clone();
            for _ in 0..=random.below(region.len() / 64 + 1).min(20) {
                let at = region.start + random.below(region.len());
                let (length, value) = (
                    [1, 1, 8][random.below(3)].min(region.end - at),
                    [0, 0xff, random.below(256)][random.below(3)],
                );
                bytes[at..][..length].fill(value as u8);
            }
            opened += usize::from(try_commands(&core, &bytes).stdout.contains("#0 "));
        }
        assert!(opened > 2 * regions.len(), "only {opened} damaged cores could be opened");
    }
}
