//! `next`, `step`, `stepi` and `finish`.

use std::{path::Path, process::Command};

use acctrace_tests::{CommandExt as _, Runtime, Workshop, assert_contains};
use serde_json::Value;

use crate::{Prompt, built, counted, events, line_of};

fn place(stop: &Value) -> String {
    let frame = &stop["frame"];
    format!("{}:{}", frame["function"].as_str().unwrap_or("?"), frame["line"])
}

fn places_in_gdb(program: &Path, commands: &[&str]) -> Vec<String> {
    const SHOW: &str =
        "python f = gdb.selected_frame(); print('at %s:%d' % (f.name(), f.find_sal().line))";
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", "break work", "-ex", "run"]).env_remove("DEBUGINFOD_URLS");
    gdb.args(commands.iter().flat_map(|command| ["-ex", command, "-ex", SHOW]));
    let output = gdb.arg(program).run().stdout;
    output.lines().filter_map(|line| Some(line.strip_prefix("at ")?.to_owned())).collect()
}

#[test]
fn steps_end_where_gdbs_do() {
    let mixed = [
        &["step"; 9][..],
        &["finish", "next", "next", "step", "next 3", "stepi", "nexti 5", "next"],
    ]
    .concat();
    for (level, commands) in [
        ("-O0", &["next"; 14][..]),
        ("-O0", &["step"; 45]),
        ("-O0", &mixed),
        ("-O2", &["next"; 10]),
    ] {
        let (_workshop, program) = built("debugger/walk", &[level]);
        let mut prompt = Prompt::launching(&program, &[]);
        prompt.ok("break work");
        prompt.run("continue");
        let mut step = |command: &&str| match prompt.ok(command)["value"].take() {
            Value::Null => place(&prompt.expect_record("stop")),
            // An inlined function is entered with no new stop.
            frame => place(&frame),
        };
        let ours: Vec<_> = commands.iter().map(&mut step).collect();
        assert_eq!(ours, places_in_gdb(&program, commands), "{level} {commands:?}");
        assert_contains(&prompt.run_out(), "result 180");
    }
}

#[test]
fn finish_shows_the_value_and_is_not_misled_by_recursion() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok("tbreak factorial if n == 4");
    prompt.run("continue");
    let stop = prompt.run("finish");
    assert_eq!(
        (&stop["returned"], &stop["frame"]["function"]),
        (&"$1 = 24".into(), &"work".into())
    );
    prompt.ok("break make_pair");
    prompt.run("continue");
    assert_eq!(prompt.run("finish")["returned"], "$2 = {count = 180, weight = 90}");
    assert_eq!(prompt.print("$2.count + $1"), "204");
}

#[test]
fn finish_and_next_start_from_the_chosen_frame() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok(&format!("tbreak walk.c:{}", line_of("walk.c", "the bottom")));
    prompt.run("continue");
    prompt.ok("frame work");
    assert_eq!(prompt.run("next")["frame"]["line"], line_of("walk.c", "the call of doubled"));
    prompt.ok("step");
    assert_eq!(prompt.ok("frame")["value"]["frame"]["function"], "doubled");
    assert_eq!(prompt.run("finish")["frame"]["function"], "work");
}

#[test]
fn finish_from_a_launch_names_the_runtimes_result() {
    let real = Runtime::Nvidia(acctrace_tests::NVIDIA_DRIVERS[1]);
    for (runtime, result) in [
        (Runtime::CudaStandIn, "CUDA_SUCCESS (0)"),
        (real, "CUDA_ERROR_NOT_INITIALIZED (3)"),
        (Runtime::HipStandIn, "hipSuccess (0)"),
        (Runtime::Pocl, "CL_SUCCESS (0)"),
    ] {
        let workshop = Workshop::default();
        let service = acctrace_tests::Service::start(&workshop.program("service", runtime), &["0"]);
        let mut prompt = Prompt::at_first_stop(
            acctrace_tests::acctrace(&["--break-on-launch", "*", "--json"]).on(&service),
        );
        let stop = prompt.run("finish");
        assert_eq!(
            (&stop["returned"], &stop["frame"]["function"]),
            (&result.into(), &"multiply".into())
        );
        prompt.finish().with_status(0);
        service.assert_unharmed();
    }
}

#[test]
fn step_goes_through_the_linkers_stubs_into_a_library() {
    let (_workshop, program) = built("steps", &["-O0", "-Wl,-z,lazy"]);
    let mut prompt = Prompt::launching(&program, &["matmul", "relu"]);
    prompt.ok("break make_kernel");
    prompt.run("continue");
    let is_outside = |stop: &Value| !stop["frame"]["module"].as_str().unwrap().ends_with("steps");
    let entered = (0..20).map(|_| prompt.run("step")).filter(is_outside);
    let mut functions =
        entered.map(|stop| stop["frame"]["function"].as_str().unwrap_or("?").to_owned());
    assert!(functions.any(|name| name == "cuModuleGetFunction" || name.contains("getenv")));
}

#[test]
fn next_over_an_exception_or_a_long_jump_stops_where_that_lands() {
    let (_workshop, program) = events();
    let mut prompt = Prompt::launching(&program, &["escapes"]);
    for (from, to) in
        [("the call that throws", "the catch"), ("the call that jumps", "after the jump")]
    {
        prompt.ok(&format!("tbreak events.cpp:{}", line_of("events.cpp", from)));
        prompt.run("continue");
        let line = prompt.run("next")["frame"]["line"].as_u64().unwrap() as usize;
        assert!((0..=1).contains(&(line - line_of("events.cpp", to))), "{from}: {line}");
    }
    assert_contains(&prompt.run_out(), "landmark 1\nlandmark 2\ndone");
}

#[test]
fn a_thread_that_exits_within_a_step_leads_back_to_the_prompt() {
    let (_workshop, program) = events();
    let mut prompt = Prompt::launching(&program, &["thread"]);
    prompt.ok(&format!("break events.cpp:{}", line_of("events.cpp", "the thread's end")));
    prompt.run("continue");
    assert_eq!(prompt.run("next")["cause"], "interrupt");
    prompt.expect_status("has exited before its step was over");
    prompt.run_out();
}

#[test]
fn steps_stay_in_their_thread_and_out_of_signal_handlers() {
    let (_workshop, program) = counted();
    let service = acctrace_tests::Service::start(&program, &["3", "0", "s"]);
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok(&format!("tbreak counted.c:{}", line_of("counted.c", "the write")));
    let thread = prompt.run("continue")["tid"].take();
    for command in ["next", "stepi", "step", "nexti"].repeat(30) {
        if prompt.ok(command)["value"].is_null() {
            let stop = prompt.expect_record("stop");
            assert_eq!((&stop["cause"], &stop["tid"]), (&"step".into(), &thread), "{stop}");
            assert_ne!(stop["frame"]["function"], "on_signal");
        }
    }
    prompt.finish().with_status(0);
    service.assert_unharmed();
}
