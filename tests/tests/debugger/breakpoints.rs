//! Breakpoints in native code.

use acctrace_tests::{Runtime, assert_contains};
use serde_json::json;

use crate::{Prompt, built, counted, events, line_of};

#[test]
fn functions_lines_conditions_and_counts() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    let line = line_of("walk.c", "the call of factorial");
    prompt.ok("up");
    assert_contains(&prompt.text(&format!("break :{line} if round == 1")), "Breakpoint 2 at 0x");
    prompt.ok("break doubled");
    prompt.ok("ignore 3 1");
    let stop = prompt.run("continue");
    assert_eq!(
        (&stop["cause"], &stop["breakpoint"], &stop["frame"]["line"]),
        (&json!("breakpoint"), &json!(2), &json!(line))
    );
    assert_contains(stop["source_line"].as_str().unwrap(), "the call of factorial");
    assert_eq!(prompt.run("continue")["frame"]["function"], "doubled");
    assert_eq!(prompt.print("value"), "12");
    prompt.ok("disable 3");
    prompt.ok("condition 2 round == 2");
    assert_eq!(prompt.run("continue")["breakpoint"], 2);
    let listed = prompt.ok("info breakpoints")["value"]["breakpoints"].take();
    let rows: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["kind"], row["enabled"], row["hits"]]))
        .collect();
    assert_eq!(
        rows,
        [
            json!(["launch", true, 1]),
            json!(["breakpoint", true, 2]),
            json!(["breakpoint", false, 2])
        ]
    );
    assert_contains(&prompt.run_out(), "result 180");
}

#[test]
fn what_cannot_be_a_breakpoint_is_refused() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    for (command, message) in [
        ("break *&total", "not known to be the start of an instruction"),
        ("break *((char *)work + 6)", "not known to be the start of an instruction"),
        ("break work if nonsense > 1", "nonsense"),
        ("break work if", "usage: break"),
        ("break walk.c:3x", "is not a location"),
        ("break train.py:3", "not Python's"),
        ("delete 7", "there is no breakpoint 7"),
        ("next 0", "usage: next"),
    ] {
        assert_contains(&prompt.error(command), message);
    }
    assert_eq!(prompt.ok("info breakpoints")["value"]["breakpoints"].as_array().unwrap().len(), 1);
    prompt.ok("break work if *(int *)8");
    assert_contains(
        prompt.run("continue")["error"].as_str().unwrap(),
        "the condition of breakpoint",
    );
}

#[test]
fn no_hit_is_missed_or_counted_twice_among_threads_signals_and_forks() {
    let (_workshop, program) = counted();
    let mut prompt = Prompt::launching(&program, &["4", "500", "sf"]);
    prompt.ok("break exercise if value >= 0");
    prompt.ok("ignore 2 1000000");
    prompt.ok("break finished");
    assert_eq!(prompt.run("continue")["breakpoint"], 3);
    assert_eq!(prompt.ok("info breakpoints")["value"]["breakpoints"][1]["hits"], 2000);
    assert_contains(&prompt.run_out(), "finished");
}

#[test]
fn every_kind_of_instruction_runs_the_same_under_a_breakpoint() {
    let (_workshop, program) = counted();
    let mut prompt = Prompt::launching(&program, &["2", "30", "sf"]);
    let listing = prompt.ok("disassemble exercise");
    for kind in ["rep stos", "syscall", "pushf", "(%rip)", " *0x", "ret"] {
        assert_contains(listing["text"].as_str().unwrap(), kind);
    }
    for instruction in listing["value"]["instructions"].as_array().unwrap() {
        let set = prompt.ok(&format!("break *{}", instruction["address"].as_str().unwrap()));
        prompt.ok(&format!("ignore {} 1000000", set["value"]["breakpoint"]["number"]));
    }
    assert_eq!(prompt.ok("disassemble exercise")["text"], listing["text"]);
    prompt.ok("break finished");
    assert_eq!(prompt.run("continue")["frame"]["function"], "finished");
    assert_contains(&prompt.run_out(), "finished");
}

#[test]
fn a_pending_breakpoint_follows_its_library_in_and_out() {
    let (workshop, program) = events();
    let plugin =
        workshop.program_with("debugger/plugin", Runtime::None, &["-O0", "-shared", "-fPIC"]);
    let mut prompt = Prompt::launching(&program, &["plugin", plugin.to_str().unwrap()]);
    assert_eq!(
        prompt.ok("break plugin_entry if round != 1")["value"]["breakpoint"]["pending"],
        true
    );
    for round in ["0", "2"] {
        assert_eq!(prompt.run("continue")["frame"]["line"], line_of("plugin.c", "in the plugin"));
        assert_eq!(prompt.print("round"), round);
    }
    assert_contains(&prompt.run_out(), "plugin 100\nplugin 101\nplugin 102\n");
}

#[test]
fn breakpoints_are_found_again_after_an_exec() {
    let (_workshop, program) = events();
    let mut prompt = Prompt::launching(&program, &["exec"]);
    prompt.ok("break landmark");
    prompt.run("continue");
    assert_eq!(prompt.print("where"), "3");
    assert_contains(&prompt.run_out(), "landmark 3");
}

#[test]
fn a_crash_is_a_stop_and_then_takes_its_course() {
    let (_workshop, program) = events();
    let mut prompt = Prompt::launching(&program, &["crash"]);
    prompt.ok("break landmark");
    let stop = prompt.run("continue");
    assert_eq!(
        (&stop["signal"], &stop["frame"]["line"]),
        (&json!("SIGSEGV"), &json!(line_of("events.cpp", "the crash")))
    );
    prompt.send("continue");
    prompt.finish().with_status(128 + 11);
}

#[test]
fn a_function_without_a_frame_pointer_stops_once_its_arguments_are_in_place() {
    let workshop = acctrace_tests::Workshop::default();
    let program = workshop.program_with("debugger/walk", Runtime::CudaStandIn, &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok("break make_pair");
    prompt.run("continue");
    assert_eq!(prompt.print("count"), "180");
}

#[test]
fn a_line_that_begins_with_an_inlined_call_stops_in_its_own_function() {
    let (_workshop, program) = built("debugger/walk", &[]);
    let mut prompt = Prompt::launching(&program, &[]);
    let line = line_of("walk.c", "the call of doubled");
    prompt.ok(&format!("break walk.c:{line} if sum > 2"));
    let frame = prompt.run("continue")["frame"].take();
    assert_eq!((&frame["function"], &frame["line"]), (&json!("work"), &json!(line)));
    assert_eq!(prompt.print("sum"), "12");
}
