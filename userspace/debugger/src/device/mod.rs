//! The device target. All that is known about a vendor is in a helper process.

mod buffers;
mod calls;
mod error;
mod link;
mod links;
mod services;

pub(crate) use self::{buffers::Buffers, link::Link, links::Links};
pub use self::{error::DeviceError, links::StartHelper};
