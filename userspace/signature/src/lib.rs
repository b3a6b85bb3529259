//! A kernel's parameters from its mangled name and its DWARF, and the parts of reading device
//! code that are the same for every vendor.

mod describe;
mod dwarf;
pub mod image;
mod mangled;

pub use describe::describe;
pub use dwarf::add_debug_info;
