//! Variables and expressions in cores, beside what gdb saw when it wrote them.

#![allow(clippy::print_stdout)]

mod assignment;
mod beside_gdb;
mod damage;
mod lanes;
mod missing_files;
mod outer_frames;
mod overlay;
mod prompt;
mod returned;
mod subject;
