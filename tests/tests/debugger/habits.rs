//! What a gdb user types without thinking.

use acctrace_tests::{CommandExt as _, Service, acctrace, assert_contains, batch};

use crate::{Prompt, built, line_of};

#[test]
fn locations_are_relative_or_within_a_file() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    let call = line_of("walk.c", "the call of factorial");
    assert_eq!(prompt.run(&format!("until walk.c:{call}"))["frame"]["line"], call);
    for (location, line) in [
        ("+1", call + 1),
        ("-2", call - 2),
        ("walk.c:work", call - 2),
        ("walk.c:doubled", line_of("walk.c", "in doubled")),
    ] {
        let made = prompt.ok(&format!("break {location}"));
        assert_eq!(made["value"]["breakpoint"]["places"][0]["line"], line, "{location}");
    }
    assert_eq!(prompt.text("clear work"), "Deleted breakpoint 4 5\n");
    assert_eq!(prompt.ok("break later.c:work")["value"]["breakpoint"]["pending"], true);
    prompt.all_ok(&["clear later.c:work", "break", "cond 8 round > 1", "clear"]);
    for (command, message) in [
        ("break walk.c:999", "walk.c has only"),
        ("break walk.c:+1", "is not a location"),
        ("break walk.c:make_kernel", "walk.c has no function 'make_kernel'"),
        ("clear", "there is no breakpoint at"),
        ("advance nowhere", "no loaded code"),
        ("continue 2", "a count is for a stop at a breakpoint"),
        ("break work thread", "usage: break"),
        ("kill", "acctrace has no 'kill'"),
    ] {
        assert_contains(&prompt.error(command), message);
    }
    prompt.run_out();
}

#[test]
fn continue_counts_and_advance_ends_at_any_stop() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok(&format!("break walk.c:{}", line_of("walk.c", "the call of factorial")));
    assert_eq!(prompt.run("advance make_pair")["breakpoint"], 2);
    assert!(!prompt.text("info breakpoints").contains("make_pair"));
    prompt.run("continue 2");
    assert_eq!(prompt.text("output round"), "2\n");
    prompt.all_ok(&["set sum=7", "set $k=2"]);
    assert_eq!(prompt.text("print sum * $k"), "$1 = 14\n");
    prompt.run_out();
}

#[test]
fn info_describes_a_frame_a_line_and_a_symbol() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.run("advance work");
    let frame = prompt.ok("info frame")["value"].take();
    assert_eq!(frame["frame_at"], prompt.print("/x $rbp + 16"));
    assert_eq!(frame["returns_to"], prompt.print("/x *(long *)($rbp + 8)"));
    let saved_rbp = format!("rbp at {}", prompt.print("/x $rbp"));
    assert_contains(frame["saved"].as_str().unwrap(), &saved_rbp);
    let line = prompt.ok("info line")["value"].take();
    assert_eq!(line["line"], line_of("walk.c", "the start of work").to_string());
    assert_eq!(line["start"], frame["address"]);
    assert_eq!(prompt.ok("info symbol (char *)&total + 2")["value"]["symbol"], "total + 2");
    assert_contains(&prompt.error("info symbol 8"), "no symbol covers 0x8");
    assert_contains(&prompt.text("info source"), "walk.c\n");
    prompt.ok("set $xmm0.v4_float[1] = 1.5");
    assert_contains(&prompt.text("i r rip xmm0"), ", 1.5, ");
    assert_contains(&prompt.error("i r nonsense"), "there is no register 'nonsense'");
    assert_eq!(prompt.text(r"echo a\tb\nc\n"), "a\tb\nc\n");
    prompt.run_out();
}

#[test]
fn the_far_end_of_a_deep_stack_is_reached() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.run("advance factorial");
    prompt.ok("set var n = 3000");
    prompt.run(&format!("advance walk.c:{}", line_of("walk.c", "the bottom")));
    assert_eq!(prompt.ok("frame function main")["value"]["number"], 3001);
    let last = prompt.ok("up 100000")["value"].take();
    assert_eq!(last["note"], "this is the outermost frame");
    let first = last["number"].as_u64().unwrap() - 1;
    for command in ["bt -2", "bt full -2"] {
        let result = prompt.ok(command);
        assert_eq!(result["value"]["frames"][1]["address"], last["frame"]["address"]);
        assert!(result["text"].as_str().unwrap().starts_with(&format!("#{first} ")), "{result}");
    }
    prompt.run_out();
}

#[test]
fn a_script_reaches_beyond_what_a_copy_of_the_stack_holds() {
    let (_workshop, program) = built("debugger/walk", &["-O0"]);
    let bottom = format!("advance walk.c:{}", line_of("walk.c", "the bottom"));
    let script = ["advance factorial", "set var n = 40000", &bottom, "frame function main"];
    let run = batch("matmul", &script).launching(&program, &[]).run().with_status(0);
    assert_eq!(run.each("result", "/value/number")[3], 40001);
}

#[test]
fn commands_and_breakpoints_are_for_the_threads_named() {
    let (_workshop, program) = built("service", &["-O0"]);
    let service = Service::start(&program, &["3"]);
    let mut prompt = Prompt::attached(&service, &[]);
    let tid = prompt.ok("info threads")["value"]["threads"][3]["tid"].take();
    assert_eq!(prompt.ok("break cuLaunchKernel thread 4")["value"]["breakpoint"]["tid"], tid);
    for _ in 0..8 {
        assert_eq!(prompt.run("continue")["tid"], tid);
    }
    let chosen = prompt.text("up");
    let answers = prompt.ok("thread apply 1 3-4 print/x $sp")["value"]["threads"].take();
    assert_eq!([0, 1, 2].map(|index| &answers[index]["number"]), [1, 3, 4]);
    assert_ne!(answers[0]["value"]["value"], answers[1]["value"]["value"]);
    assert_eq!(answers[2]["value"]["value"], prompt.print("/x $sp"));
    assert_eq!(prompt.text("frame"), chosen);
    assert_contains(&prompt.text("thread apply all bt full"), "        argc = 2\n");
    assert_contains(&prompt.error("thread apply all next"), "does not resume");
    assert_contains(&prompt.error("thread apply all print nonsense"), "no 'nonsense'");
    assert_contains(&prompt.error("break main thread 99"), "99");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

#[test]
fn open_takes_the_program_before_the_core() {
    let (workshop, program) = built("debugger/walk", &["-O0"]);
    let mut prompt = Prompt::launching(&program, &[]);
    prompt.ok(&format!("snapshot --core {}", workshop.path("stop").display()));
    prompt.run_out();
    std::fs::rename(program, workshop.path("moved")).unwrap();
    let run = acctrace(&["open", "--json", "--batch", "-ex", "frame main", "-ex", "snapshot"])
        .args(["moved", "stop.core"].map(|name| workshop.path(name)))
        .run();
    assert_eq!(run.each("result", "/value/frame/function")[0], "main");
    assert_contains(&run.stderr, "saved already");
}
