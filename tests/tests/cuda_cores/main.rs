//! CUDA cores. They are made around real cubins, and cuda-gdb says what is in them.

mod beside_cuda_gdb;
mod damage;
mod facts;
mod layout;
mod listing;
mod opening;
mod ours;
mod register_map;
mod scene;
mod theirs;
