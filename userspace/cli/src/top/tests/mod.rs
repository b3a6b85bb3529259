//! Made records in, JSON and screens out.

mod counting;
mod drawing;

use std::sync::Arc;

use acctrace_model::{
    kernel::{Kernel, KernelName},
    launch::Launch,
    operation::{Operation, OperationKind},
    record::Record,
};

use super::tally::Tally;

const SECOND: u64 = 1_000_000_000;

fn tally() -> Tally {
    Tally::new(0, Vec::new(), |_| "python".into())
}

fn named(name: &str) -> Arc<Kernel> {
    Arc::new(Kernel::Named(KernelName {
        demangled: name.into(),
        symbol: name.into(),
        source: "test",
    }))
}

fn launch(pid: u32, name: &str) -> Launch {
    let mut launch = Launch::new("cuda", "cuLaunchKernel", named(name));
    (launch.pid, launch.grid, launch.block) = (pid, Some([2, 3, 1]), Some([128, 1, 1]));
    launch
}

fn add(tally: &mut Tally, launch: Launch, times: usize) {
    let record = Record::Launch(launch);
    (0..times).for_each(|_| tally.add(&record));
}

/// A successful call in process 7.
fn operation(kind: OperationKind, tid: u32, time_ns: u64, duration_ns: u64) -> Operation {
    let mut operation = Operation::new(kind, "cuda", "cuCall");
    (operation.pid, operation.tid, operation.time_ns) = (7, tid, time_ns);
    (operation.duration_ns, operation.result) = (Some(duration_ns), Some(0));
    operation
}
