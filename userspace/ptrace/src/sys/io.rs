//! The ioctl that is made on a helper's behalf.

use std::{fs::File, os::fd::AsRawFd as _};

use nix::{Result, errno::Errno};

/// `structure` has the size that `request` says, and no pointer but to `buffer`, at that offset.
pub(crate) fn ioctl(
    device: &File,
    request: u32,
    structure: &mut [u8],
    buffer: Option<(usize, &mut [u8])>,
) -> Result<i32> {
    let pointer = buffer.map(|(at, buffer)| (at..at + 8, buffer.as_mut_ptr() as u64));
    let given = structure.to_vec();
    if let Some((place, address)) = pointer.clone() {
        structure[place].copy_from_slice(&address.to_ne_bytes());
    }
    // SAFETY: the driver touches the structure, and as much of the buffer as the structure says,
    // which the caller has checked.
    let result = unsafe { libc::ioctl(device.as_raw_fd(), request.into(), structure.as_mut_ptr()) };
    let result = Errno::result(result);
    if let Some((place, _)) = pointer {
        structure[place.clone()].copy_from_slice(&given[place]);
    }
    result
}
