//! The unsafe calls of this crate.
#![allow(unsafe_code)]

use std::{fs::File, ops::Range, os::fd::AsRawFd as _};

use nix::libc;

/// `pm_scan_arg`.
#[derive(Default)]
#[repr(C)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    regions: u64,
    region_count: u64,
    max_pages: u64,
    inverted: u64,
    all_of: u64,
    any_of: u64,
    returned: u64,
}

/// The first page in `range` that is in memory or in swap, or else its end. `None` before Linux 6.7.
pub(crate) fn first_used_page(pagemap: &File, range: Range<u64>) -> Option<u64> {
    const PAGEMAP_SCAN: libc::Ioctl = 0xc060_6610_u32 as _;
    const PRESENT_OR_SWAPPED: u64 = 1 << 3 | 1 << 4;
    let mut region = [0u64; 3];
    let mut scan = Scan {
        size: size_of::<Scan>() as u64,
        start: range.start,
        end: range.end,
        regions: (&raw mut region).expose_provenance() as u64,
        region_count: 1,
        max_pages: 1,
        any_of: PRESENT_OR_SWAPPED,
        returned: PRESENT_OR_SWAPPED,
        ..Scan::default()
    };
    // SAFETY: the kernel writes only to `scan` and to one region, and both outlive the call.
    match unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN, &raw mut scan) } {
        0 => Some(range.end),
        1 => Some(region[0]),
        _ => None,
    }
}
