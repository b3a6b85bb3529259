//! `--stacks`.

use acctrace_tests::{
    CommandExt as _, Finished, Runtime, Service, acctrace, assert_contains, line_of,
};
use serde_json::Value;

use crate::{built, fields, from_the_start, trace, words};

/// The stack of each launch of a kernel. It must have been written before that launch.
fn stacks_of(run: &Finished, kernel: &str) -> Vec<Value> {
    let records = run.records();
    let launches = records.iter().enumerate().filter(|(_, record)| {
        record["type"] == "launch" && fields(record, "kernel").starts_with(kernel)
    });
    let stack = |(at, launch): (usize, &Value)| {
        records[..at]
            .iter()
            .find(|record| record["type"] == "stack" && record["id"] == launch["stack"])
            .unwrap()
            .clone()
    };
    launches.map(stack).collect()
}

#[test]
fn stacks_are_unwound_without_frame_pointers_on_every_runtime() {
    for runtime in [Runtime::CudaStandIn, Runtime::Nvidia("595.45.04"), Runtime::Amd, Runtime::Pocl]
    {
        let (_workshop, program) = built("service", runtime);
        let mut service = Service::start(&program, &["0"]);
        let mut tracer = trace(&["--stacks"]).on(&service).start();
        for _ in 0..3 {
            tracer.expect_record("launch");
        }
        service.finish().with_status(0);
        let run = tracer.finish().with_status(0);
        let stacks = stacks_of(&run, "");
        assert!(
            stacks.iter().all(|stack| *stack == stacks[0]) && stacks[0]["incomplete"].is_null()
        );
        let frames = &stacks[0]["frames"].as_array().unwrap()[1..4];
        let lines = ["the matmul launch", "the call in step", "the call in serve_products"]
            .map(|marker| line_of("service.c", marker));
        assert_eq!(
            frames.iter().map(|frame| fields(frame, "function line")).collect::<Vec<_>>(),
            [
                format!("multiply {}", lines[0]),
                format!("step {}", lines[1]),
                format!("serve_products {}", lines[2])
            ]
        );
    }
}

#[test]
fn a_process_that_exits_at_once_keeps_its_stacks_and_they_reach_a_flame_graph() {
    let (workshop, steps) = built("steps", Runtime::CudaStandIn);
    let run = from_the_start(trace(&["--stacks"]), &steps, &words("relu :again=2 :exit=0"));
    let stacks = stacks_of(&run, "relu");
    assert!(stacks[0] != stacks[1] && stacks[1] == stacks[2]);
    assert!(stacks.iter().all(|stack| stack["frames"][1]["function"] == "run"));

    let (file, picture) = (workshop.path("trace.jsonl"), workshop.path("flames.svg"));
    std::fs::write(&file, &run.stdout).unwrap();
    acctrace(&["report", "--flamegraph"]).arg(&picture).arg(file).run().with_status(0);
    let picture = std::fs::read_to_string(picture).unwrap();
    assert_contains(&picture, "<title>run (3 ");
    assert_contains(&picture, "<title>relu (3 ");
}

#[test]
fn text_spells_out_each_stack_once() {
    let (_workshop, steps) = built("steps", Runtime::CudaStandIn);
    let text =
        from_the_start(acctrace(&["trace", "--stacks"]), &steps, &words("relu :again=3")).stdout;
    assert_eq!(
        (text.matches("stack 2  relu").count(), text.matches("#1  run at ").count()),
        (3, 2)
    );
}
