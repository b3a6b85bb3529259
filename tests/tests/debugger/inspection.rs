//! Frames, values, source and Python at a live stop.

use acctrace_tests::{
    CommandExt as _, Runtime, Service, Workshop, acctrace, assert_contains, batch, program_source,
};

use crate::{Prompt, built, line_of};

#[test]
fn variables_are_shown_and_changed_in_any_frame() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok("tbreak factorial");
    prompt.run("continue");
    assert_eq!(prompt.text("info args"), "n = 2\n");
    assert_contains(&prompt.text("up"), "the call of factorial");
    assert_contains(&prompt.text("info locals"), "round = 0\nsum = 0\n");
    assert_contains(&prompt.text("bt full 2"), "        rounds = 3\n");
    assert_eq!(prompt.text("whatis &rounds"), "type = int *\n");
    assert_contains(&prompt.text("ptype struct pair"), "double weight;");
    prompt.ok("set var rounds = 1");
    prompt.ok("down");
    assert_contains(&prompt.error("down"), "innermost");
    assert_contains(&prompt.error("frame 99"), "there is no frame 99");
    prompt.ok("set var n = n + 1");
    assert_eq!(prompt.print("/x n * 5"), "0xf");
    assert_contains(&prompt.run_out(), "result 18\n");
}

#[test]
fn a_variable_in_a_register_is_changed_there() {
    let (_workshop, program) = built("debugger/walk", &[]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok("tbreak work");
    prompt.run("continue");
    prompt.ok("set var rounds = 1");
    assert_eq!(prompt.print("$rdi"), "1");
    assert_contains(&prompt.run_out(), "result 6\n");
}

#[test]
fn list_shows_source_around_a_place_and_goes_on() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok("up");
    let here = line_of("walk.c", "after the launch") - 1;
    assert_contains(&prompt.text("list"), &format!("=>{here:>5}      LAUNCH(kernel);"));
    let mut lines = |command| {
        let lines = prompt.ok(command)["value"]["lines"].take();
        let numbers: Vec<_> =
            lines.as_array().unwrap().iter().map(|each| each["line"].as_u64().unwrap()).collect();
        (numbers[0], numbers[numbers.len() - 1])
    };
    assert_eq!(
        ["list walk.c:3,5", "list", "list -", "list 20"].map(&mut lines),
        [(3, 5), (6, 15), (1, 5), (15, 24)]
    );
    assert_contains(&prompt.text("list factorial"), "the bottom");
    assert_contains(&prompt.error("list 999"), "has only");
    assert_contains(&prompt.text("help next"), "also written: n");
}

#[test]
fn print_finds_the_kernels_parameters() {
    let workshop = Workshop::default();
    let program = workshop.program("opencl_activity", Runtime::Pocl);
    let run = batch("*", &["print count + 1"]).launching(&program, &[]).run().with_status(0);
    assert_eq!(run.each("result", "/value/value")[0], "7");
}

#[test]
fn bt_has_pythons_frames_among_the_native_ones() {
    let workshop = Workshop::default();
    let (script, library) = (program_source("debugger/launcher.py"), workshop.cuda_stand_in());
    let service = Service::start(
        "/usr/bin/python3".as_ref(),
        &[script.to_str().unwrap(), library.to_str().unwrap()],
    );
    let held =
        Prompt::at_first_stop(acctrace(&["--break-on-launch", "matmul", "--json"]).on(&service))
            .ok("bt");
    acctrace_tests::wait_until("the service is let go", || !service.is_traced());
    let run = batch("matmul", &["bt", "thread apply all bt"]).on(&service).run().with_status(0);
    assert_eq!(run.each("result", "/text")[0], held["text"], "a copy answers as the process does");
    assert_eq!(run.each("stop", "/caller/line"), [line_of("launcher.py", "the launch")]);

    let frames = held["value"]["frames"].as_array().unwrap();
    let named = frames
        .iter()
        .filter(|frame| frame["module"] == "[python]" || frame["function"] == "cuLaunchKernel");
    let names: Vec<_> = named.map(|frame| frame["function"].as_str().unwrap()).collect();
    assert_eq!(names[..4], ["cuLaunchKernel", "multiply", "serve", "Thread.run"]);
    assert_contains(run.each("result", "/text")[1].as_str().unwrap(), "in answer at ");
    service.assert_unharmed();
}
