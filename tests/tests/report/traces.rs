//! Traces made from the tracer's own record types, so that they follow its format.

use std::sync::Arc;

use acctrace_model::{
    graph::{Graph, GraphKernel},
    kernel::{Kernel, KernelName},
    launch::Launch,
    operation::{Direction, Operation, OperationKind},
    record::{FORMAT_VERSION, Header, LossCause, Record, RuntimeLoad},
    stack::Stack,
    target::{Backtrace, Frame},
};

pub(crate) const SECOND: u64 = 1_000_000_000;
pub(crate) const WALL_CLOCK: u64 = 1_800_000_000 * SECOND;
pub(crate) const ODD_NAME: &str = "# a;b<c>&\"d\"\x1b[2J\n\u{202e}核 7";
pub(crate) const ODD_NAME_SHOWN: &str = r##"# a;b<c>&"d"\u{1b}[2J\n\u{202e}核 7"##;

pub(crate) fn json(records: &[Record]) -> String {
    records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n").collect()
}

/// The start of a trace of process 42, at `WALL_CLOCK` and at `time_ns` on the host's own clock.
pub(crate) fn opening(host: &str, time_ns: u64, late: bool) -> Vec<Record> {
    let header = Header {
        format: "acctrace",
        version: FORMAT_VERSION,
        acctrace: "0",
        host: host.into(),
        clock: "monotonic",
        time_ns,
        unix_time_ns: WALL_CLOCK,
    };
    let (process, path) = ("train".into(), "/lib/libcuda.so.1".into());
    let load =
        RuntimeLoad { time_ns, pid: 42, process, backend: "cuda", path, entry_points: 1, late };
    vec![Record::Header(header), Record::Ready { time_ns }, Record::RuntimeLoad(load)]
}

fn kernel(name: &str) -> Arc<Kernel> {
    Arc::new(match name {
        "" => Kernel::unnamed("it is older than the trace"),
        _ => Kernel::Named(KernelName { demangled: name.into(), symbol: name.into(), source: "s" }),
    })
}

/// An empty name is none.
pub(crate) fn launch(time_ns: u64, name: &str, change: impl FnOnce(&mut Launch)) -> Record {
    let mut launch = Launch::new("cuda", "cuLaunchKernel", kernel(name));
    (launch.time_ns, launch.pid, launch.tid, launch.handle) = (time_ns, 42, 42, 0xab0);
    (launch.grid, launch.block) = (Some([4, 1, 1]), Some([32, 1, 1]));
    change(&mut launch);
    Record::Launch(launch)
}

/// The innermost function comes first.
pub(crate) fn stack(id: u64, functions: &[&str]) -> Arc<Stack> {
    let frame = |function: &&str| Frame {
        function: Some((*function).into()),
        file: Some("train.c".into()),
        line: Some(7),
        ..Frame::default()
    };
    let frames = functions.iter().map(frame).collect();
    Arc::new(Stack::new(id, || Backtrace { frames, incomplete: None }))
}

fn call(
    kind: OperationKind,
    api: &'static str,
    [time_ns, duration_ns]: [u64; 2],
    change: impl FnOnce(&mut Operation),
) -> Record {
    let mut call = Operation::new(kind, "cuda", api);
    (call.time_ns, call.pid, call.tid) = (time_ns, 42, 43);
    (call.duration_ns, call.result) = (Some(duration_ns), Some(0));
    change(&mut call);
    Record::Operation(call)
}

/// Two seconds with every kind of record.
pub(crate) fn training() -> Vec<Record> {
    let forward = stack(1, &["forward", "main"]);
    let mut graph = Graph::default();
    graph.kernels = ["gemm", "relu", "relu"].map(|name| GraphKernel::new(kernel(name), 1)).into();
    graph.incomplete = Some("it has a child graph");
    let graph = Arc::new(graph);
    let replay = |launch: &mut Launch| launch.graph = Some(graph.clone());
    let alloc = |bytes| OperationKind::Alloc { address: None, bytes: Some(bytes) };
    let copy = OperationKind::Copy { direction: Some(Direction::HostToDevice), bytes: Some(512) };
    let sync = OperationKind::Sync {};

    let mut records = opening("node1", 0, true);
    records.push(Record::Stack(forward.clone()));
    records
        .extend([10, 20, 30].map(|at| launch(at, "gemm", |it| it.stack = Some(forward.clone()))));
    records.extend([
        launch(40, "gemm", |it| it.grid = Some([8, 2, 1])),
        launch(50, "relu", |it| it.captured = true),
        launch(60, "", replay),
        launch(70, "", replay),
        launch(80, "", |_| {}),
        call(alloc(2048), "cuMemAlloc", [100, 1000], |_| {}),
        call(alloc(1 << 40), "cuMemAlloc", [1100, 3000], |it| {
            (it.result, it.error) = (Some(2), Some("CUDA_ERROR_OUT_OF_MEMORY"));
        }),
        call(copy, "cuMemcpyAsync", [5000, 20], |_| {}),
        call(copy, "cuMemcpyAsync", [6000, 20], |it| it.captured = true),
        call(sync, "cuCtxSynchronize", [7000, 5_000_000], |it| it.result = Some(999)),
        Record::Lost { time_ns: SECOND, cause: LossCause::BufferFull, count: 12 },
        call(sync, "cuCtxSynchronize", [SECOND, 0], |it| {
            (it.duration_ns, it.result, it.unfinished) = (None, None, true);
        }),
        Record::Exit { time_ns: 2 * SECOND, pid: 42, status: None },
    ]);
    records
}

/// The same pid and stack id as `training`, on a host whose clock is far ahead.
pub(crate) fn other_host() -> Vec<Record> {
    let (start, odd) = (5000 * SECOND, stack(1, &[ODD_NAME, "serve"]));
    let mut records = opening("node2", start, false);
    records.extend([
        Record::Stack(odd.clone()),
        launch(start + 15, ODD_NAME, |it| it.stack = Some(odd)),
        launch(start + 25, "", |_| {}),
    ]);
    records
}
