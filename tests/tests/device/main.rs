//! The device target, its back ends and their helpers.

mod buffers;
mod conformance;
mod memory;
mod mock;
mod plugins;
mod pocl;
