//! What is where in a process: its mappings, their ELF files, symbols, lines and stack frames.

mod bare_frame;
mod breakpoints;
mod bytes;
mod deadline;
mod debug_data;
mod debug_file;
mod debuginfod;
mod demangle;
mod dwarf;
mod dynamic;
mod elf;
mod frame_table;
mod identity;
mod indirect;
mod lanes;
mod machine;
mod mapped;
mod maps;
mod memo;
mod memory;
mod module;
mod name_syntax;
mod origin;
mod process;
mod query;
mod rules;
mod sampler;
mod section;
mod slots;
mod space;
mod spans;
mod spelling;
mod stack;
mod stub;
mod symbol_table;
mod sys;
mod tail_calls;
mod unwind;

pub use debuginfod::{FetchError, FetchProgress, FetchReport, system_tls};
pub use demangle::demangle;
pub use dwarf::{DebugInfo, DwarfReader, DwarfUnit, NameKind};
pub use elf::{Elf, ElfError, Function, Segment};
pub use identity::RealFile;
pub use lanes::{LaneFrame, Lanes, SpaceName};
pub use machine::{Activation, Change, Machine, Stack, StackEntry};
pub use maps::Mapping;
pub use module::{DeviceCode, Module, ModuleCache, Place};
pub use process::{FileId, Process, Status};
pub use sampler::StackSampler;
pub use space::{AddressSpace, Files};
pub use spans::{FunctionSpan, LineSpan};
pub use stack::{activations, native_stack};
pub use unwind::{FrameRegisters, StackFrame, UnwindError, unwind};

/// Caches stay usable whatever happened to another thread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
