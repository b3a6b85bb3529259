//! Snapshots and cores: those of the kernel and of gdb read, and ours written.

mod captures;
mod damage;
mod destinations;
mod format;
mod gdb;
mod held;
mod others_cores;
mod our_cores;
mod scene;
mod sys;
