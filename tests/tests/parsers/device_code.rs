//! The limits of device code and of GPU cores.

use std::{fs, ops::Range, os::unix::fs::FileExt as _};

use acctrace_cuda::IMAGES as CUDA;
use acctrace_fuzz::{CODE_OBJECT, CUBIN};
use acctrace_helper::{Host, Outcome, Process};
use acctrace_hip::IMAGES as HIP;
use acctrace_model::parameter::{ImageError, ImageFormat};
use acctrace_signature::image::number;
use acctrace_tests::{Workshop, cuda_cores::H100_LANES};

use crate::{
    assert_refused,
    capped::{capped, capped_after},
};

pub(crate) fn put(bytes: &mut [u8], at: usize, width: usize, value: u64) {
    bytes[at..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
}

/// In memory that has `start`, and then spaces up to `end`.
fn locate(format: &dyn ImageFormat, start: &[u8], end: u64) -> Result<Range<u64>, ImageError> {
    let read = |address: u64, buffer: &mut [u8]| {
        buffer.fill(b' ');
        buffer
            .iter_mut()
            .zip(start.iter().skip(address as usize))
            .for_each(|(to, from)| *to = *from);
        if let Some(last) = buffer.get_mut(end.wrapping_sub(address) as usize) {
            *last = 0;
        }
        true
    };
    format.locate(&read, 0)
}

fn count(format: &dyn ImageFormat, image: &[u8]) -> Result<usize, ImageError> {
    format.parameters(image, "scale").map(|found| found.unwrap().len())
}

fn ptx(parameters: usize) -> Vec<u8> {
    let list = vec![".param .u8 a"; parameters].join(",");
    format!(".version 8.0 .entry scale({list})").into()
}

fn fat_binary(copies: usize) -> Vec<u8> {
    let mut entry = [vec![0; 64], ptx(1)].concat();
    for (at, width, value) in [(0, 2, 1), (4, 4, 64), (8, 8, ptx(1).len() as u64)] {
        put(&mut entry, at, width, value);
    }
    let size = ((copies * entry.len()) as u64).to_le_bytes();
    [&b"\x50\xed\x55\xba\x01\0\x10\0"[..], &size, &entry.repeat(copies)].concat()
}

#[test]
fn fat_binaries() {
    capped(|| {
        assert_eq!(count(CUDA, &fat_binary(4096)), Ok(1));
        assert_refused(count(CUDA, &fat_binary(4097)), "more than 4096 copies");
        let mut image = fat_binary(1);
        put(&mut image, 16 + 40, 8, 0x8000);
        put(&mut image, 16 + 56, 8, (256 << 20) + 1);
        assert_refused(count(CUDA, &image), "too much device code to unpack");
        put(&mut image, 8, 8, (2 << 30) - 16);
        assert_eq!(locate(CUDA, &image, 0x1000), Ok(0..2 << 30));
        put(&mut image, 8, 8, (2 << 30) - 15);
        assert_refused(locate(CUDA, &image, 0x1000), "larger than 2048 MiB");
    });
}

#[test]
fn ptx_text() {
    capped(|| {
        assert_eq!(count(CUDA, &ptx(1 << 15)), Ok(1 << 15));
        assert_refused(count(CUDA, &ptx((1 << 15) + 1)), "unsupported PTX parameter");
        assert_eq!(locate(CUDA, &ptx(1), (128 << 20) - 1), Ok(0..(128 << 20) - 1));
        assert_refused(locate(CUDA, &ptx(1), 128 << 20), "larger than 128 MiB");
    });
}

/// Its table is moved to the end and filled up, and the count goes into the first section.
fn with_sections(elf: &[u8], count: usize) -> Vec<u8> {
    let (table, own) = (number(elf, 40, 8).unwrap(), number(elf, 60, 2).unwrap());
    let (mut file, start) = (elf.to_vec(), elf.len().next_multiple_of(8));
    file.resize(start, 0);
    file.extend(&elf[table as usize..][..64 * own as usize]);
    file.extend_from_slice(&vec![0; 64 * (count - own as usize)]);
    for (at, width, value) in [(40, 8, start), (60, 2, 0), (start + 32, 8, count)] {
        put(&mut file, at, width, value as u64);
    }
    file
}

#[test]
fn cubins() {
    capped_after(CUBIN.seeds, |cubins| {
        let large = with_sections(&cubins[1], 100_000);
        assert_eq!(count(CUDA, &large), Ok(4));
        assert!(acctrace_cuda::helper::read_cubin(&large).is_some());
        let too_large = with_sections(&cubins[1], (1 << 20) + 1);
        assert_refused(locate(CUDA, &too_large, u64::MAX), "damaged ELF file");
        assert_eq!(acctrace_cuda::helper::read_cubin(&too_large), None);
    });
}

/// All entries but the last are empty, as the host's is.
fn bundle(code: &[u8], entries: usize) -> Vec<u8> {
    let mut bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &vec![0; 8 + 24 * entries], code].concat();
    let start = bundle.len() - code.len();
    for (at, value) in [(24, entries), (start - 24, start), (start - 16, code.len())] {
        put(&mut bundle, at, 8, value as u64);
    }
    bundle
}

#[test]
fn bundles_and_code_objects() {
    capped_after(CODE_OBJECT.seeds, |seeds| {
        let code = &seeds[0];
        assert_eq!(count(HIP, &bundle(code, 4096)), Ok(4));
        assert_refused(count(HIP, &bundle(code, 4097)), "more than 4096 copies");
        let packed =
            [&b"CCOB\x01\0\0\0"[..], &((256_u32 << 20) + 1).to_le_bytes(), &[0; 16]].concat();
        assert_refused(count(HIP, &packed), "too much device code to unpack");

        let with_metadata = |depth| {
            let at = code.windows(8).position(|name| name == b"AMDGPU\0\0").unwrap() + 8;
            let metadata = [&b"\x81\xa5scale"[..], &vec![0x91; depth], &[0]].concat();
            let changed = [&code[..at], &metadata, &code[at + metadata.len()..]].concat();
            HIP.parameters(&changed, "scale")
        };
        assert_eq!(with_metadata(30), Ok(None));
        assert_refused(with_metadata(32), "damaged metadata note");
    });
}

fn lanes_in(core: &std::path::Path) -> Outcome<u64> {
    let process = Process { core: Some(core.display().to_string()), ..Process::default() };
    let mut helper = acctrace_cuda::helper::start(Host::gone().unwrap(), Some(process));
    let warps = helper.inspect().unwrap().residents()?.warps;
    Ok(warps.iter().flat_map(|warp| &warp.groups).map(|group| group.lanes.count()).sum())
}

#[test]
fn cuda_cores() {
    let workshop = Workshop::default();
    capped_after(
        || workshop.full_h100_core(),
        |path| {
            assert_eq!(lanes_in(&path), Ok(H100_LANES));
            let core = fs::File::options().read(true).write(true).open(&path).unwrap();
            let mut table = [0; 8];
            core.read_exact_at(&mut table, 40).unwrap();
            let count = (1_u64 << 26) + 1;
            core.write_all_at(&count.to_le_bytes(), u64::from_le_bytes(table) + 32).unwrap();
            assert_refused(lanes_in(&path), "damaged: it claims 67108865 sections");
        },
    );
}
