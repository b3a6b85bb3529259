//! The address spaces, as windows above all addresses that a GPU has.

use acctrace_helper::{Lane, Outcome, Scope, Space};

use crate::helper::gpu::{Gpu, LaneAt, Memory};

const WINDOW_BYTES: u64 = 1 << 32;
const SHARED: u64 = 0xff08 << 48;
const PARAMETERS: u64 = 0xff07 << 48;
const LOCAL: u64 = 0xff06 << 48;
const BANKS: u64 = 0xff04 << 48;
/// In instructions, `c[3][8]` is address 8 of bank 3. The compiler uses no others than these.
const BANK_COUNT: u64 = 5;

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
    let bank = |number| Space {
        name: format!("c{number}"),
        scope: Scope::Kernel,
        base: BANKS + number * WINDOW_BYTES,
        address_class: None,
    };
    spaces.map(space).into_iter().chain((0..BANK_COUNT).map(bank)).collect()
}

pub(super) fn read(
    gpu: &impl Gpu,
    lane: Option<Lane>,
    address: u64,
    length: u64,
) -> Outcome<Vec<u8>> {
    let (bank, offset) = (address.wrapping_sub(BANKS) / WINDOW_BYTES, address % WINDOW_BYTES);
    let Some(LaneAt { warp, .. }) = lane.filter(|_| bank < BANK_COUNT).map(LaneAt::from) else {
        let (memory, address) = locate(lane, address)?;
        return gpu.read(memory, address, length);
    };
    let bank = gpu.constant_bank(warp.device, gpu.warp(warp)?.grid, bank as u32)?;
    let start = bank.start.saturating_add(offset);
    match length.min(bank.end.saturating_sub(start)) {
        0 => Ok(Vec::new()),
        length => gpu.read(Memory::Global, start, length),
    }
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
