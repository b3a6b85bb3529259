//! The commands at a stop.

use acctrace_tests::{CommandExt as _, Service, acctrace, assert_contains, batch, line_of};
use serde_json::{Value, json};

use crate::{built, stopped_at_matmul};

fn functions(backtrace: &Value) -> Vec<&str> {
    let frames = backtrace["frames"].as_array().unwrap();
    frames.iter().filter_map(|frame| frame["function"].as_str()).collect()
}

#[test]
fn bt_unwinds_optimised_code_with_lines_and_inlined_frames() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let backtrace = stopped_at_matmul(&service, &[]).ask("bt")["value"].take();
    assert_eq!(
        functions(&backtrace)[..4],
        ["cuLaunchKernel", "multiply", "step", "serve_products"]
    );
    let markers = ["the matmul launch", "the call in step", "the call in serve_products"];
    for (frame, marker) in backtrace["frames"].as_array().unwrap()[1..].iter().zip(markers) {
        assert_eq!(frame["line"], line_of("service.c", marker));
        assert_eq!(frame["inlined"], frame["function"] == "step");
    }
    assert_eq!(backtrace["incomplete"], Value::Null);
}

#[test]
fn bt_crosses_a_signal_frame() {
    let (_workshop, program) = built("launch_in_handler");
    let run = batch("matmul", &["bt"]).launching(&program, &[]).run().with_status(0);
    let backtrace = &run.each("result", "/value")[0];
    let ours = ["handler", "interrupted", "main", "_start"];
    assert_eq!(
        functions(backtrace).into_iter().filter(|name| ours.contains(name)).collect::<Vec<_>>(),
        ours
    );
}

#[test]
fn threads_are_listed_and_chosen_by_number_or_tid() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["2"]);
    let mut debugger = stopped_at_matmul(&service, &[]);
    let threads = debugger.ask("info threads")["value"]["threads"].as_array().unwrap().clone();
    let current: Vec<_> = threads.iter().filter(|thread| thread["current"] == true).collect();
    assert_eq!((threads.len(), current.len(), &current[0]["name"]), (4, 1, &json!("products")));

    assert_eq!(debugger.ask("thread 1")["value"]["thread"]["tid"], service.pid());
    assert!(functions(&debugger.ask("bt")["value"]).contains(&"main"));
    debugger.ask(&format!("thread {}", current[0]["tid"]));
    assert_eq!(functions(&debugger.ask("bt 2")["value"]), ["cuLaunchKernel", "multiply"]);
    assert_contains(debugger.ask("thread 5")["error"].as_str().unwrap(), "there is no thread 5");

    let stacks = debugger.ask("thread apply all bt");
    assert_eq!(stacks["text"].as_str().unwrap().matches("in serve_activations").count(), 2);
}

#[test]
fn registers_and_memory_are_those_of_the_launch() {
    let (_workshop, program) = built("service");
    let mut plain = std::process::Command::new(&program).arg("0").start();
    let greeting = plain.expect("ready").replace("ready ", "");
    let mut debugger = acctrace(&["--break-on-launch", "matmul", "--json"]).on(&plain).start();
    let handle = debugger.expect_record("stop")["launch"]["handle"].as_u64().unwrap();

    let registers = debugger.ask("info registers rdi $rsi rdx rcx")["value"]["registers"].take();
    let values: Vec<_> = registers.as_array().unwrap().iter().map(|each| &each["value"]).collect();
    assert_eq!(values, [&format!("{handle:#x}"), "0x2", "0x3", "0x5"]);
    assert_contains(debugger.ask("info registers")["text"].as_str().unwrap(), "\nrip ");

    let mut values = |command: &str| debugger.ask(command)["value"]["rows"][0]["values"].take();
    assert_eq!(values("x/xw $rdi"), json!(["0x0000f00d"]));
    assert_eq!(values(&format!("x/s {greeting}")), json!([r#""hello\tthere""#]));
    assert_eq!(values(&format!("x/2ub {greeting}+1")), json!(["101", "108"]));
    assert_eq!(debugger.ask("x 8")["error"], "cannot read memory at 0x8: nothing is mapped there");
}

#[test]
fn a_failed_command_is_reported_and_the_rest_still_run() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let run = batch("matmul", &["frobnicate", "info launch"]).on(&service).run().with_status(1);
    assert_eq!(run.each("result", "/ok"), [false, true]);
    assert_eq!(run.each("result", "/value/launch/kernel")[1], "matmul");
    assert_eq!(run.each("detach", "/reason"), ["end_of_batch"]);
    service.assert_unharmed();
}

#[test]
fn commands_come_from_a_pipe_after_those_of_ex_and_as_editors_save_them() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let mut debugger =
        acctrace(&["--break-on-launch", "matmul", "--ex", "bt 2"]).on(&service).start();
    debugger.send("\u{feff}# a comment\r\n\r\n  info   launch \r\ncontinue\r\nhelp");
    let run = debugger.finish().with_status(0);
    let expected = [
        "stopped at a launch of matmul\n  matched 'matmul': the name contains it\n",
        "called from multiply at ",
        "LAUNCH(kernel); /* the matmul launch */\n#0 ",
        "grid         2x3x5\nblock        7x1x1\n",
        "stopped at a launch of matmul",
        "hold [TIME]",
    ];
    let mut rest = &*run.stdout;
    for part in expected {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not next in\n{rest}")).1;
    }
    assert!(!run.stderr.contains("error"), "{}", run.stderr);
}

#[test]
fn hold_changes_the_time_limit() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let mut debugger = stopped_at_matmul(&service, &["--max-stop", "2s", "--ex", "hold 0"]);
    assert_eq!(debugger.expect_record("result")["value"], json!({"max_stop_ms": null}));
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(debugger.ask("bt")["ok"], true);
    assert_eq!(debugger.ask("hold")["value"]["max_stop_ms"], 2000);
    assert_eq!(debugger.expect_record("detach")["reason"], "max_stop");
    service.assert_unharmed();
}

#[test]
fn only_a_process_that_acctrace_did_not_start_has_a_default_limit() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["0"]);
    assert_eq!(batch("matmul", &[]).on(&service).run().each("stop", "/max_stop_ms"), [60_000]);
    let started = batch("matmul", &[]).launching(&program, &["0"]).run();
    assert_eq!(started.each("stop", "/max_stop_ms"), [Value::Null]);
}
