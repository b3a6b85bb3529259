//! From the start of a debugger to the faulting line in the core of a full H100.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use acctrace_tests::{
    CommandExt as _, Workshop, acctrace_at, assert_contains,
    cuda_cores::{H100_LANES, cuda_gdb},
};
use nix::{time::clock_getcpuclockid, unistd::Pid};

use super::{Paired, Row, memory};

const ROUNDS: usize = 7;

/// Of all of a tool's processes.
struct Cost {
    seconds: f64,
    processor_seconds: f64,
    mebibytes: f64,
}

/// The tool stays at its prompt, so its processes can be measured when the clock has stopped.
fn reach_fault(tool: &mut Command, focus: &str) -> Cost {
    let started = Instant::now();
    let mut running = tool.env_remove("DEBUGINFOD_URLS").start();
    running.expect("the bad store");
    let seconds = started.elapsed().as_secs_f64();
    let mut cost = Cost { seconds, processor_seconds: 0.0, mebibytes: 0.0 };
    let mut due = vec![running.pid()];
    while let Some(pid) = due.pop() {
        let clock = clock_getcpuclockid(Pid::from_raw(pid as i32)).unwrap();
        cost.processor_seconds += Duration::from(clock.now().unwrap()).as_secs_f64();
        cost.mebibytes += memory::status(pid, "VmHWM:").unwrap() as f64 / 1024.0;
        due.extend(memory::children(pid));
    }
    assert_contains(&running.finish().with_status(0).stdout, focus);
    cost
}

pub(super) fn rows(binary: &Path) -> [Row; 3] {
    let workshop = Workshop::default();
    let core = workshop.full_h100_core();
    // Writing back in the background would disturb the timing.
    std::fs::File::open(&core).and_then(|file| file.sync_data()).unwrap();
    let rounds = [(); ROUNDS].map(|()| {
        let mut ours = acctrace_at(binary, &["open"]);
        (
            reach_fault(ours.arg(&core), "block 1055,0,0 thread 255,0,0"),
            reach_fault(&mut cuda_gdb(&core), "block (1055,0,0), thread (255,0,0)"),
        )
    });
    let paired = |figure: fn(&Cost) -> f64| {
        Paired::of(&rounds.each_ref().map(|(ours, peer)| (figure(ours), figure(peer))))
    };
    let (time, work) = (paired(|it| it.seconds), paired(|it| it.processor_seconds));
    let memory = paired(|it| it.mebibytes);
    [
        Row {
            case: format!("the faulting line among {H100_LANES} lanes"),
            ours: format!("{:.0} ms", time.ours * 1000.0),
            peer: format!("cuda-gdb: {:.0} ms", time.peer * 1000.0),
            result: format!("{:.1}× faster", 1.0 / time.ratio),
            target: "at least 10×".into(),
            met: time.ratio <= 0.1,
        },
        Row {
            case: "processor time until then".into(),
            ours: format!("{:.0} ms", work.ours * 1000.0),
            peer: format!("cuda-gdb: {:.0} ms", work.peer * 1000.0),
            result: format!("{:.1}× less", 1.0 / work.ratio),
            target: String::new(),
            met: true,
        },
        Row {
            case: "peak memory until then".into(),
            ours: format!("{:.0} MiB", memory.ours),
            peer: format!("cuda-gdb: {:.0} MiB", memory.peer),
            result: format!("{:.2}×", memory.ratio),
            target: "less".into(),
            met: memory.ratio < 1.0,
        },
    ]
}
