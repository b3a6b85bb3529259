//! The targets, and what is on the device.

use std::fmt::{self, Formatter};

use acctrace_model::{launch::by, text::Safe};

use crate::{
    commands::device::{DeviceRow, KernelRow, RangeRow, SpaceRow, TargetRow},
    device::{point, state_name},
};

const NOTHING: &str = "No kernel is on the device.";

fn mark(is_current: bool) -> char {
    if is_current { '*' } else { ' ' }
}

fn backend(name: &str, is_mock: bool) -> String {
    format!("{name}{}", if is_mock { " (a mock)" } else { "" })
}

pub(super) fn write_targets(f: &mut Formatter<'_>, targets: &[TargetRow]) -> fmt::Result {
    targets.iter().try_for_each(|row| {
        let backend = row.backend.map(|name| backend(name, row.mock) + ": ").unwrap_or_default();
        writeln!(f, "{} {:<7} {backend}{}", mark(row.current), row.name, Safe(&row.state))
    })
}

pub(super) fn write_devices(f: &mut Formatter<'_>, devices: &[DeviceRow]) -> fmt::Result {
    writeln!(f, "{:<4} {:<6} {:<6} {:<8} Name", "Id", "Units", "Warp", "Kernels")?;
    devices.iter().try_for_each(|row| {
        let warp = row.warp_size.map_or("block".into(), |size| size.to_string());
        write!(f, "{:<4} {:<6} {warp:<6} {:<8} ", row.number, row.units, row.kernels)?;
        let (name, architecture) = (Safe(&row.name), Safe(&row.architecture));
        writeln!(f, "{name}; {architecture}, {}", backend(row.backend, row.mock))
    })
}

pub(super) fn write_spaces(f: &mut Formatter<'_>, spaces: &[SpaceRow]) -> fmt::Result {
    writeln!(f, "{:<12} {:<8} Base", "Name", "One per")?;
    spaces.iter().try_for_each(|row| {
        let scope = format!("{:?}", row.scope).to_lowercase();
        writeln!(f, "{:<12} {scope:<8} {:#x}", Safe(&row.name), row.base)
    })
}

pub(super) fn write_kernels(f: &mut Formatter<'_>, kernels: &[KernelRow]) -> fmt::Result {
    if kernels.is_empty() {
        return writeln!(f, "{NOTHING}");
    }
    write!(f, "  {:<4} {:<7} {:<12} {:<10} ", "Id", "Device", "Grid", "Block")?;
    writeln!(f, "{:<7} {:<6} {:<7} Kernel", "Blocks", "Warps", "Lanes")?;
    kernels.iter().try_for_each(|row| {
        let [grid, block] = [row.grid, row.block].map(|size| by(Some(size)).to_string());
        write!(f, "{} {:<4} {:<7} {grid:<12} {block:<10} ", mark(row.current), row.id, row.device)?;
        writeln!(f, "{:<7} {:<6} {:<7} {}", row.blocks, row.warps, row.lanes, Safe(&row.kernel))
    })
}

/// `within` gives the block of an end, and what it is called in that block.
pub(super) fn write_ranges<P>(
    f: &mut Formatter<'_>,
    (rows, is_cut): (&[RangeRow<P>], bool),
    unit: &str,
    within: impl Fn(&P) -> ([u64; 3], String),
) -> fmt::Result {
    if rows.is_empty() {
        return writeln!(f, "{NOTHING}");
    }
    let (from, to) = (format!("Block, {unit}"), "to");
    let width = rows.iter().map(|row| row.kernel_id.to_string().len()).fold(7, usize::max);
    writeln!(f, "  {:<width$} {from:<22} {to:<22} {:<8} {:<19} Frame", "Kernel", "Count", "State")?;
    for row in rows {
        let [from, to] =
            [&row.from, &row.to].map(&within).map(|(block, at)| format!("{}  {at}", point(block)));
        let to = if row.count == 1 { "" } else { &to };
        let count = format!("{}{}", row.count, if row.gaps { "~" } else { "" });
        let lanes = row.lanes.map(|count| format!("{count} ")).unwrap_or_default();
        let state = lanes + state_name(row.state);
        write!(
            f,
            "{} {:<width$} {from:<22} {to:<22} {count:<8} ",
            mark(row.current),
            row.kernel_id
        )?;
        match &row.frame {
            Some(frame) => writeln!(f, "{state:<19} {:#x} in {frame}", frame.address)?,
            None => writeln!(f, "{state}")?,
        }
    }
    if rows.iter().any(|row| row.gaps) {
        writeln!(f, "(~ only so many of those in the range; add 'block X,Y,Z' to see which)")?;
    }
    if is_cut { writeln!(f, "(more follow; add 'kernel ID' or 'block X,Y,Z')") } else { Ok(()) }
}
