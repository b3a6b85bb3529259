//! A mock accelerator: a small SIMT machine, and all that a vendor would ship with it.
//!
//! acctrace knows it only through `mock.toml` and [`helper`], which are the parts to copy.
//! The rest stands for the vendor's runtime (`ffi`), compiler and hardware (`device`, `machine`).

mod compiler;
pub mod device;
mod ffi;
pub mod helper;
mod isa;
mod machine;
mod port;
