//! Live records as the events that their JSON would give.

use acctrace_model::{
    graph::GraphKernel,
    kernel::Kernel,
    launch::Launch,
    operation::{Direction, Operation, OperationKind},
    record::Record,
};

use crate::{
    event::{self, Event, Kind, Sink, Text},
    read::filter::Filter,
};

/// Stacks are left out, since a summary has no use for them.
pub(crate) fn pass(record: &Record, filter: Option<&mut Filter>, sink: &mut impl Sink) {
    let mut take = |kind: Kind<'_>| sink.take(&Event(kind));
    match record {
        Record::Launch(live) => match filter {
            Some(filter) => {
                filter.apply(launch(live)).iter().for_each(|kept| take(Kind::Launch(kept)))
            }
            None => take(Kind::Launch(&launch(live))),
        },
        Record::Operation(live) => take(Kind::Operation(&operation(live))),
        Record::Header(header) => take(Kind::Begin(&event::Header {
            host: header.host.clone(),
            time_ns: header.time_ns,
            unix_time_ns: header.unix_time_ns,
        })),
        Record::RuntimeLoad(load) => take(Kind::RuntimeLoad(&event::RuntimeLoad {
            time_ns: load.time_ns,
            pid: load.pid,
            process: load.process.as_str().into(),
            late: load.late,
        })),
        &Record::Lost { time_ns, cause, count } => {
            let cause = serde_json::to_value(cause).unwrap_or_default();
            let cause = cause.as_str().unwrap_or("unknown").into();
            take(Kind::Lost(&event::Lost { time_ns, cause, count }));
        }
        Record::Warning { time_ns, .. } => take(Kind::Warning(*time_ns)),
        Record::Stop(stop) => take(Kind::Time(stop.time_ns)),
        Record::Ready { time_ns }
        | Record::BackendRelease { time_ns, .. }
        | Record::NoMatch { time_ns, .. }
        | Record::Detach { time_ns, .. }
        | Record::Exit { time_ns, .. } => take(Kind::Time(*time_ns)),
        _ => {}
    }
}

fn names(kernel: &Kernel) -> (Option<Text<'_>>, Option<Text<'_>>) {
    kernel.name().map(|name| (name.demangled.as_str().into(), name.symbol.as_str().into())).unzip()
}

fn launch(live: &Launch) -> event::Launch<'_> {
    let (kernel, symbol) = names(&live.kernel);
    let graph = live.graph.as_deref();
    event::Launch {
        time_ns: live.time_ns,
        pid: live.pid,
        tid: live.tid,
        backend: live.backend.into(),
        api: live.api.into(),
        kernel,
        symbol,
        unnamed_reason: match &*live.kernel {
            Kernel::Unnamed { reason } => Some(reason.as_str().into()),
            Kernel::Named(_) => None,
        },
        handle: live.handle,
        grid: live.grid,
        block: live.block,
        work_items: live.work_items,
        shared_bytes: live.shared_bytes,
        stream: live.stream,
        captured: live.captured,
        kernels: graph.map(|graph| graph.kernels.iter().map(graph_kernel).collect()),
        kernels_incomplete: graph.and_then(|graph| graph.incomplete).map(Text::from),
        stack: None,
        rank: live.origin.as_ref().and_then(|origin| origin.rank),
    }
}

fn graph_kernel(live: &GraphKernel) -> event::GraphKernel<'_> {
    let (kernel, symbol) = names(&live.kernel);
    let &GraphKernel { handle, grid, block, shared_bytes, .. } = live;
    event::GraphKernel { kernel, symbol, handle, grid, block, shared_bytes }
}

fn operation(live: &Operation) -> event::Operation<'_> {
    let (kind, direction, address, bytes) = match live.kind {
        OperationKind::Alloc { address, bytes } => ("alloc", None, address, bytes),
        OperationKind::Free { address, bytes } => ("free", None, address, bytes),
        OperationKind::Copy { direction, bytes } => ("copy", direction, None, bytes),
        OperationKind::Sync {} => ("sync", None, None, None),
        _ => ("other", None, None, None),
    };
    let direction = direction.map(|direction| match direction {
        Direction::HostToHost => "host_to_host",
        Direction::HostToDevice => "host_to_device",
        Direction::DeviceToHost => "device_to_host",
        Direction::DeviceToDevice => "device_to_device",
        _ => "other",
    });
    event::Operation {
        kind: kind.into(),
        time_ns: live.time_ns,
        pid: live.pid,
        tid: live.tid,
        api: live.api.into(),
        direction: direction.map(Text::from),
        address,
        bytes,
        stream: live.stream,
        duration_ns: live.duration_ns,
        result: live.result,
        error: live.error.map(Text::from),
        unfinished: live.unfinished,
        captured: live.captured,
        rank: live.origin.rank,
    }
}
