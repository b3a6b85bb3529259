//! What is where in a process: its mappings, their ELF files, symbols, lines and stack frames.

mod demangle;
mod dynamic;
mod elf;
mod identity;
mod machine;
mod mapped;
mod maps;
mod memory;
mod module;
mod origin;
mod process;
mod rules;
mod sampler;
mod slots;
mod space;
mod stack;
mod stub;
mod sys;
mod unwind;

pub use demangle::demangle;
pub use elf::{Elf, ElfError, Function, Segment};
pub use identity::RealFile;
pub use machine::{Activation, Change, Machine, Stack, StackEntry};
pub use maps::Mapping;
pub use module::{Module, ModuleCache, Place};
pub use process::{FileId, Process, Status};
pub use sampler::StackSampler;
pub use space::{AddressSpace, Files};
pub use stack::{activations, native_stack};
pub use unwind::{FrameRegisters, StackFrame, UnwindError, unwind};
