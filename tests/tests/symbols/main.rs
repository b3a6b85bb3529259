//! Frames, lines and breakpoint places beside gdb's, and the files that they come from.

mod bare_code;
mod beside_gdb;
mod build;
mod damage;
mod debug_files;
mod debuginfod;
mod laziness;
mod loaded;
mod names;
mod oracle;
