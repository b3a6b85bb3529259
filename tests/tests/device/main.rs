//! The device target, its back ends and their helpers.

mod buffers;
mod mock;
mod plugins;
