//! Records and map layouts shared with the BPF programs.
//!
//! The programs are embedded in the binary that loads them, so nothing here is a stored format.
#![no_std]

/// Declares a structure that crosses the kernel boundary. The derives prove it has no padding.
macro_rules! shared {
    ($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        #[cfg_attr(
            not(target_arch = "bpf"),
            derive(Debug, zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Immutable)
        )]
        pub struct $name { $($fields)* }
    };
}

mod call;
mod control;
mod filter;
mod ring;
mod site;

pub use call::*;
pub use control::*;
pub use filter::*;
pub use ring::*;
pub use site::*;
