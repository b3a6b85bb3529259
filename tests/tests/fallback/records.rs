//! Breakpoints give what the probes give.

use std::process::Command;

use acctrace_tests::{
    CommandExt as _, Finished, NVIDIA_DRIVERS, Runtime, acctrace, assert_contains, line_of,
};
use serde_json::{Value, json};

use crate::{User, counted, fallen_back, words};

#[test]
fn every_entry_point_gives_one_record() {
    User::with("cuda_entry_points", Runtime::CudaStandIn)
        .trace("", "")
        .assert_launches_as_announced(14);
}

/// Without what differs from run to run; a duration only shows that it is there.
fn comparable(run: &Finished) -> Vec<Value> {
    fn clean(value: &mut Value) {
        const CHANGING: [&str; 5] = ["time_ns", "duration_ns", "pid", "tid", "pc"];
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field {
                Value::Number(_) | Value::String(_) if CHANGING.contains(&&**name) => {
                    *field = json!("some")
                }
                _ => clean(field),
            }),
            Value::Array(elements) => elements.iter_mut().for_each(clean),
            _ => {}
        }
    }
    let mut records = run.records();
    records
        .retain(|record| record["type"] != "header" && !record.to_string().contains(crate::NOTICE));
    records.iter_mut().for_each(clean);
    records
}

/// Addresses are the same in both runs, since their randomisation is off.
fn assert_same_as_with_bpf(user: &User, options: &str, arguments: &str, at_least: usize) {
    let run = |no_bpf| {
        let mut tracer: Command =
            acctrace(&words(&format!("trace --json {options} -- setarch -R")));
        tracer.env("ACCTRACE_NO_BPF", no_bpf).arg(&user.program).args(words(arguments));
        tracer.run().with_status(0)
    };
    let (probed, trapped) = (comparable(&run("0")), comparable(&run("1")));
    for (probed, trapped) in probed.iter().zip(&trapped) {
        assert_eq!(probed, trapped, "{options} {arguments}");
    }
    assert_eq!(probed.len(), trapped.len());
    // Ready, the load, the release and the exit are in any trace.
    assert!(trapped.len() >= at_least + 4, "{trapped:?}");
}

#[test]
fn operations_graphs_and_names_are_those_of_bpf() {
    for runtime in [Runtime::CudaHeader, Runtime::HipStandIn] {
        assert_same_as_with_bpf(&User::with("operations", runtime), "", "", 3);
        let steps = "capture instantiate drop replay side refused build instantiate set replay";
        assert_same_as_with_bpf(&User::with("graphs", runtime), "", steps, 8);
    }
    assert_same_as_with_bpf(&User::with("hip_entry_points", Runtime::HipStandIn), "", "", 10);
}

#[test]
fn filters_and_stacks_are_those_of_bpf() {
    let user = User::with("steps", Runtime::CudaStandIn);
    let steps = "relu :again=3 matmul :again=9 :free :private matmul_old :again=3";
    for options in ["--kernel matmul", "--kernel matmul --if hits%3==0", "--if grid.y==3 --stacks"]
    {
        assert_same_as_with_bpf(&user, options, steps, 4);
    }
}

#[test]
fn no_launch_is_missed_or_doubled_among_many_threads() {
    let run = User::with("launch_burst", Runtime::CudaStandIn).trace("", "16 500");
    assert_eq!(counted(&run), 8000);
    assert_eq!(run.each("launch", "/kernel"), ["matmul"; 8000]);
    assert_eq!(run.each("launch", "/grid"), vec![json!([2, 3, 5]); 8000]);
}

#[test]
fn the_real_libcuda_without_a_device() {
    for driver in NVIDIA_DRIVERS {
        let mut tracer = acctrace(&["trace", "--json"]);
        // The library is in root's cache, where another user may not get.
        tracer.env("ACCTRACE_NO_BPF", "1");
        let user = User::with("launch_burst", Runtime::Nvidia(driver));
        let run = fallen_back(tracer.launching(&user.program, &["4", "200"]).run().with_status(0));
        assert_eq!(run.each("launch", "/block"), vec![json!([7, 1, 1]); 800]);
    }
}

#[test]
fn pocl_with_arguments() {
    let user = User::with("opencl_activity", Runtime::Pocl);
    assert_same_as_with_bpf(&user, "--args", "", 4);
}

#[test]
fn top_counts_every_launch() {
    let user = User::with("launch_burst", Runtime::CudaStandIn);
    let run = user.acctrace("top").launching(&user.program, &["2", "321"]).run().with_status(0);
    assert_contains(&run.stderr, crate::NOTICE);
    assert_contains(run.stdout.lines().rfind(|line| line.contains("matmul")).unwrap(), "642");
}

#[test]
fn a_running_service_is_stopped_examined_and_continued() {
    let user = User::with("service", Runtime::CudaStandIn);
    let service = user.service("4");
    let mut debugger = user.attach("--break-on-launch matmul --json", &service);
    let line = line_of("service.c", "the matmul launch");
    for _ in 0..3 {
        let stop = debugger.expect_record("stop");
        assert!(service.all_threads_are('t'));
        assert_eq!(
            (&stop["launch"]["kernel"], &stop["caller"]["line"]),
            (&json!("matmul"), &json!(line))
        );
        assert_contains(debugger.ask("bt")["text"].as_str().unwrap(), "serve_products");
        debugger.send("continue");
    }
    debugger.expect_record("stop");
    debugger.send("detach");
    assert_eq!(fallen_back(debugger.finish().with_status(0)).each("runtime_load", "/late"), [true]);
    service.assert_unharmed();
}
