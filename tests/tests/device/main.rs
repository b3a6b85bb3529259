//! The device target, its back ends and their helpers.

mod mock;
mod plugins;
