//! What a debugger lists: a machine's instructions, and the lines of a source file.

mod disassembly;
mod names;
mod source;
mod syntax;
#[cfg(test)]
mod tests;

pub use disassembly::{DisassemblyError, Extent, Instruction, disassemble};
pub use source::{SourceError, SourceFile, source_line};
pub use syntax::Syntax;
