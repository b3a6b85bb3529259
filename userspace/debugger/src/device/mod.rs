//! The device target. All that is known about a vendor is in a helper process.

mod attached;
mod block;
mod buffers;
mod calls;
mod code;
mod error;
mod held_locks;
mod link;
mod links;
pub(crate) mod ranges;
mod services;
mod target;

pub(crate) use self::{
    attached::Device,
    block::{Block, check_kernel, check_warp, point, state_name, tid_in, volume},
    buffers::Buffers,
    link::Link,
    links::Links,
    target::{DeviceTarget, shown_register, warp_size},
};
pub use self::{block::LaneFocus, error::DeviceError, links::StartHelper};
