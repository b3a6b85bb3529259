//! The commands that are about the device, or choose between it and the host.

mod cores;
mod focus;
mod hardware;
mod helpers;
mod lanes;
mod running;
mod targets;

pub(super) use self::{
    focus::Choice,
    hardware::{DeviceRow, KernelRow, SpaceRow},
    lanes::{LaneRow, RangeRow, WarpRow},
    targets::TargetRow,
};
