//! The address spaces, as windows above all addresses that a GPU has.

use acctrace_helper::{Lane, Outcome, Scope, Space};

use crate::helper::gpu::{LaneAt, Memory};

const WINDOW_BYTES: u64 = 1 << 32;
const SHARED: u64 = 0xff08 << 48;
const PARAMETERS: u64 = 0xff07 << 48;
pub(super) const LOCAL: u64 = 0xff06 << 48;

/// The address classes are those of NVIDIA's DWARF.
pub(super) fn all() -> Vec<Space> {
    let spaces = [
        ("global", Scope::Device, 0, 5),
        // The driver relocates a constant to where its bank lies in global memory.
        ("constant", Scope::Device, 0, 4),
        ("param", Scope::Kernel, PARAMETERS, 7),
        ("shared", Scope::Block, SHARED, 8),
        ("local", Scope::Lane, LOCAL, 6),
        ("generic", Scope::Lane, 0, 12),
    ];
    let space = |(name, scope, base, class): (&str, _, _, _)| Space {
        name: name.into(),
        scope,
        base,
        address_class: Some(class),
    };
    spaces.map(space).into()
}

/// The memory that an address of the protocol lies in, and the address there.
pub(crate) fn locate(lane: Option<Lane>, address: u64) -> Outcome<(Memory, u64)> {
    let offset = address % WINDOW_BYTES;
    match (address - offset, lane.map(LaneAt::from)) {
        (SHARED, Some(at)) => Ok((Memory::Shared(at.warp), offset)),
        (PARAMETERS, Some(at)) => Ok((Memory::Parameters(at.warp), offset)),
        (LOCAL, Some(at)) => Ok((Memory::Local(at), offset)),
        (SHARED | PARAMETERS | LOCAL, None) => {
            Err("that memory belongs to a lane that is not on the device; use 'focus'".into())
        }
        (_, Some(at)) => Ok((Memory::Generic(at), address)),
        (_, None) => Ok((Memory::Global, address)),
    }
}
