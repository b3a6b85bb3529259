use acctrace_model::{
    graph::{Graph, GraphKernel},
    record::LossCause,
};
use serde_json::{Value, json};

use super::*;
use crate::top::{
    kernels::MAX_KERNELS,
    rows::{MAX_SHAPES, Snapshot},
    tally::{LINGER_NS, MAX_PROCESSES},
};

fn counts(snapshot: &Snapshot) -> Vec<String> {
    let rows = snapshot.kernels.iter();
    rows.map(|row| format!("{} {} {}", row.pid, row.subject.title(), row.launches.count)).collect()
}

fn replay(names: &[&str], incomplete: Option<&'static str>) -> Launch {
    let mut graph = Graph::default();
    graph.kernels = names.iter().map(|name| GraphKernel::new(named(name), 1)).collect();
    graph.incomplete = incomplete;
    let mut replay = Launch::new("cuda", "cuGraphLaunch", Arc::new(Kernel::unnamed("a graph")));
    (replay.pid, replay.handle, replay.graph) = (7, 0x90, Some(Arc::new(graph)));
    replay
}

#[test]
fn a_snapshot_is_a_record_with_the_rates_of_its_interval() {
    let mut tally = tally();
    add(&mut tally, launch(7, "gemm"), 10);
    tally.sample(SECOND);
    add(&mut tally, launch(7, "gemm"), 6);
    tally.add(&Record::Lost { time_ns: 0, cause: LossCause::BufferFull, count: 5 });
    assert_eq!(
        json!(tally.sample(3 * SECOND)),
        json!({
            "type": "top", "time_ns": 3 * SECOND, "interval_ns": 2 * SECOND, "elapsed_ns": 3 * SECOND,
            "count": 16, "rate": 3.0, "captured": 0, "lost": 5, "unlisted": 0,
            "processes": [{
                "pid": 7, "process": "python", "backend": "cuda", "exited": false,
                "count": 16, "rate": 3.0,
                "wait_share": null, "copied": null, "errors": null, "last_error": null,
            }],
            "kernels": [{
                "pid": 7, "process": "python", "kernel": "gemm", "symbol": "gemm",
                "count": 16, "rate": 3.0, "grid": [2, 3, 1], "block": [128, 1, 1], "shared_bytes": null,
                "shapes": [{"grid": [2, 3, 1], "block": [128, 1, 1], "shared_bytes": null, "count": 16}],
            }],
        })
    );
}

#[test]
fn named_kernels_go_by_name_and_others_by_handle() {
    let mut tally = tally();
    for (pid, handle) in [(7, 1), (7, 2), (8, 1)] {
        let mut each = launch(pid, "gemm");
        each.handle = handle;
        add(&mut tally, each.clone(), 1);
        each.kernel = Arc::new(Kernel::unnamed("not asked"));
        add(&mut tally, each, 1);
    }
    assert_eq!(
        counts(&tally.sample(SECOND)),
        ["7 gemm 2", "7 <unnamed 0x1> 1", "7 <unnamed 0x2> 1", "8 gemm 1", "8 <unnamed 0x1> 1"]
    );
}

#[test]
fn kernels_run_when_their_graph_is_replayed() {
    let mut tally = tally();
    let mut captured = launch(7, "gemm");
    captured.captured = true;
    add(&mut tally, captured, 4);
    add(&mut tally, replay(&["gemm", "relu", "gemm"], None), 3);
    add(&mut tally, replay(&[], Some("older than the trace")), 2);
    let snapshot = tally.sample(SECOND);
    assert_eq!(counts(&snapshot), ["7 gemm 6", "7 relu 3", "7 <graph 0x90> 2"]);
    assert_eq!((snapshot.launches.count, snapshot.captured), (11, 4));
    assert_eq!(snapshot.processes[0].launches.count, 11);
}

#[test]
fn patterns_choose_among_the_kernels_of_a_replay() {
    let mut tally = Tally::new(0, vec!["matmul".parse().unwrap()], |_| "python".into());
    add(&mut tally, replay(&["gemm", "relu"], None), 3);
    let snapshot = tally.sample(SECOND);
    assert_eq!((counts(&snapshot), snapshot.launches.count), (vec!["7 gemm 3".into()], 3));
}

#[test]
fn operations_give_waits_copies_and_errors() {
    let mut tally = tally();
    tally.sample(4 * SECOND);
    let wait =
        |tid, time_ns, duration_ns| operation(OperationKind::Sync {}, tid, time_ns, duration_ns);
    let copy = operation(OperationKind::Copy { direction: None, bytes: Some(500) }, 1, 0, 1);
    let (mut failed, mut captured) = (copy.clone(), copy.clone());
    (failed.result, failed.error, captured.captured) = (Some(2), Some("OUT_OF_MEMORY"), true);
    // Only one second of the first lies in the interval.
    let waits = [wait(1, 0, 5 * SECOND), wait(1, 6 * SECOND, SECOND), wait(2, 5 * SECOND, SECOND)];
    for operation in waits.into_iter().chain([copy, failed, captured]) {
        tally.add(&Record::Operation(operation));
    }
    let mut facts = |time_ns| -> Value {
        let process = &json!(tally.sample(time_ns))["processes"][0];
        ["wait_share", "copied", "errors", "last_error"]
            .iter()
            .map(|name| process[name].clone())
            .collect()
    };
    let error = "OUT_OF_MEMORY from cuCall";
    assert_eq!(facts(8 * SECOND), json!([0.5, {"count": 500, "rate": 125.0}, 1, error]));
    assert_eq!(facts(9 * SECOND), json!([0.0, {"count": 500, "rate": 0.0}, 1, error]));
}

#[test]
fn an_exited_process_ages_out_and_its_pid_starts_afresh() {
    let mut tally = tally();
    for pid in [7, 8, 9] {
        add(&mut tally, launch(pid, "gemm"), 5);
    }
    for pid in [7, 8] {
        tally.add(&Record::Exit { time_ns: SECOND, pid, status: None });
    }
    let mut reused = launch(8, "gemm");
    reused.time_ns = 2 * SECOND;
    add(&mut tally, reused, 1);
    let snapshot = tally.sample(3 * SECOND);
    assert_eq!(counts(&snapshot), ["7 gemm 5", "9 gemm 5", "8 gemm 1"]);
    assert_eq!(
        snapshot.kernels.iter().map(|row| row.exited).collect::<Vec<_>>(),
        [true, false, false]
    );
    tally.sample(SECOND + LINGER_NS);
    add(&mut tally, launch(9, "gemm"), 1);
    let snapshot = tally.sample(2 * LINGER_NS);
    assert_eq!(counts(&snapshot), ["9 gemm 6", "8 gemm 1"]);
    assert_eq!((snapshot.processes.len(), snapshot.launches.count), (2, 17));
}

#[test]
fn a_full_table_counts_what_it_leaves_out_and_idle_kernels_make_room() {
    let mut tally = tally();
    (0..MAX_KERNELS + 5).for_each(|number| add(&mut tally, launch(7, &format!("k{number}")), 1));
    let snapshot = tally.sample(SECOND);
    assert_eq!((snapshot.kernels.len(), snapshot.unlisted), (MAX_KERNELS, 5));
    add(&mut tally, launch(7, "k0"), 1);
    tally.sample(2 * SECOND);
    add(&mut tally, launch(7, "new"), 1);
    let snapshot = tally.sample(3 * SECOND);
    let rows = counts(&snapshot);
    assert_eq!([&rows[0], &rows[rows.len() - 1]], ["7 k0 2", "7 new 1"]);
    let listed: u64 = snapshot.kernels.iter().map(|row| row.launches.count).sum();
    assert_eq!(listed + snapshot.unlisted, snapshot.launches.count);
}

#[test]
fn processes_and_shapes_have_limits() {
    let mut tally = tally();
    (0..MAX_PROCESSES as u32 + 3).for_each(|pid| add(&mut tally, launch(pid, "gemm"), 1));
    for size in 1..=50 {
        let mut each = launch(0, "gemm");
        each.grid = Some([size, 1, 1]);
        add(&mut tally, each, 1);
    }
    let snapshot = tally.sample(SECOND);
    assert_eq!((snapshot.processes.len(), snapshot.unlisted), (MAX_PROCESSES, 3));
    let row = &snapshot.kernels[0];
    assert_eq!((row.shapes.len(), row.last_shape.grid), (MAX_SHAPES, Some([50, 1, 1])));
}
