//! Address spaces, as windows of the generic addresses.

use acctrace_helper::{Lane, MAX_READ_BYTES, Outcome, Scope, Space};

use super::Gpu;
use crate::helper::ffi::Whose;

/// The driver's apertures, so that a kernel's generic pointers hold as they are.
pub(crate) const LOCAL: u64 = 1 << 48;
pub(crate) const PRIVATE_LANE: u64 = 2 << 48;
/// No kernel has such a pointer.
const PRIVATE_WAVE: u64 = 3 << 48;
const WINDOW_BYTES: u64 = 1 << 32;

/// Each with DWARF's number.
const SPACES: [(&str, Scope, u64, u64); 5] = [
    ("global", Scope::Device, 0, 0),
    ("generic", Scope::Device, 0, 1),
    ("local", Scope::Block, LOCAL, 3),
    ("private_lane", Scope::Lane, PRIVATE_LANE, 5),
    ("private_wave", Scope::Warp, PRIVATE_WAVE, 6),
];

pub(super) fn spaces() -> Vec<Space> {
    let space = |(name, scope, base, number): (&str, _, _, _)| Space {
        name: name.into(),
        scope,
        base,
        address_class: Some(number),
    };
    SPACES.map(space).into()
}

impl Gpu {
    /// Its space, and its address in that.
    pub(crate) fn locate(&self, lane: Option<Lane>, address: u64) -> Outcome<(Whose, u64)> {
        let mut windows = SPACES.into_iter().filter(|space| space.2 != 0);
        let Some((name, _, base, number)) =
            windows.find(|it| address.wrapping_sub(it.2) < WINDOW_BYTES)
        else {
            return Ok((Whose::GLOBAL, address));
        };
        let lane = lane.ok_or_else(|| format!("{name} memory needs a lane; see 'focus'"))?;
        let space = self.session.dwarf_space(self.wave(lane)?.architecture, number)?;
        Ok((Whose { wave: lane.warp, lane: lane.lane, space }, address - base))
    }

    /// Code is shown without its breakpoints.
    pub(crate) fn read(&self, lane: Option<Lane>, address: u64, length: u64) -> Outcome<Vec<u8>> {
        let (whose, within) = self.locate(lane, address)?;
        let mut bytes = self.session.read(whose, within, length.min(MAX_READ_BYTES))?;
        let near = address.saturating_sub(self.trap.len() as u64)..address + bytes.len() as u64;
        for (start, saved) in self.patches.range(near) {
            for (at, byte) in (*start..).zip(saved) {
                bytes
                    .get_mut(at.wrapping_sub(address) as usize)
                    .into_iter()
                    .for_each(|it| *it = *byte);
            }
        }
        Ok(bytes)
    }

    pub(crate) fn read_code(&self, address: u64, length: u64) -> Vec<u8> {
        self.read(None, address, length).unwrap_or_default()
    }

    pub(crate) fn write(&self, lane: Option<Lane>, address: u64, bytes: &[u8]) -> Outcome<()> {
        let first = address.saturating_sub(self.trap.len().saturating_sub(1) as u64);
        if self.patches.range(first..address.saturating_add(bytes.len() as u64)).next().is_some() {
            return Err("a breakpoint is there; delete it first".into());
        }
        if self.function_at(address).is_some() {
            self.decoded.take();
        }
        let (whose, within) = self.locate(lane, address)?;
        self.session.write(whose, within, bytes)
    }
}
