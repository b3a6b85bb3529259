//! Dry runs in live processes, checked against what the processor then makes of the same calls.

mod comparison;
mod processor;
mod refusals;
mod runtimes;
mod stacks;
