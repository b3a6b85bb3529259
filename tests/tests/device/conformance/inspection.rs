//! What a stop in a kernel shows.

use acctrace_tests::assert_contains;
use serde_json::{Value, json};

use super::subject::{
    Kind, N, Subject, assert_ends_right, assert_focus, left, number, partial_sum,
};

fn total(rows: &Value) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum()
}

pub(super) fn enter_stops_at_the_first_line_with_both_targets(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "matmul");
    // --device-debug attaches to CUDA at its start.
    let targets = prompt.text("info targets");
    assert_eq!(targets.contains("not attached"), subject.kind != Kind::Cuda, "{targets}");
    assert_eq!(prompt.text("info kernels"), "No kernel is on the device.\n");
    let stop = prompt.run("enter");
    assert_focus(&stop, [0; 3], [0; 3]);
    assert_eq!((&stop["target"], &stop["frame"]["function"]), (&json!("device"), &json!("matmul")));
    assert_eq!(stop["focus"]["mock"], subject.kind == Kind::Mock);
    // The first instruction may belong to the kernel's heading.
    let line = stop["source_line"].as_str().unwrap();
    assert!(line.contains("first of matmul") || line.contains(" void matmul("), "{line}");
    assert_contains(&prompt.text("info args"), "n = 16");
    assert_eq!(number(&mut prompt, "a[9]"), left(9));
    assert_contains(&prompt.text("info launch"), "2x2x1");

    let devices = prompt.ok("info devices");
    assert_eq!(devices["value"]["devices"][0]["kernels"], 1);
    assert_eq!(devices["text"].as_str().unwrap().contains("mock"), subject.kind == Kind::Mock);
    let kernel = prompt.ok("info kernels")["value"]["kernels"][0].clone();
    assert_eq!((&kernel["grid"], &kernel["block"]), (&json!([2, 2, 1]), &json!([8, 8, 1])));
    assert_eq!((&kernel["kernel"], &kernel["current"]), (&json!("matmul"), &json!(true)));
    assert_eq!(kernel["warps"], total(&prompt.ok("info warps")["value"]["warps"]));
    let lanes = total(&prompt.ok("info lanes")["value"]["lanes"]);
    assert_eq!(lanes, kernel["blocks"].as_u64().unwrap() * 64);
    assert_eq!(total(&prompt.ok("info threads")["value"]["lanes"]), 64);

    prompt.ok("target host");
    assert_contains(&prompt.text("bt"), "in multiply at ");
    assert_contains(&prompt.text("info targets"), "block 0,0,0 thread 0,0,0");
    assert_focus(&prompt.ok("target device")["value"], [0; 3], [0; 3]);
    assert_eq!(prompt.text("bt").lines().count(), 1);
    assert_ends_right(prompt);
}

pub(super) fn a_chosen_lane_has_its_own_variables(subject: &Subject) {
    let (row, column) = (8 + 5, 8 + 3);
    for lanes in [
        "block 1,1 thread 3,5",
        "if row == 13 && column == 11",
        "if blockIdx.x == 1 && get_group_id(1) == 1 && threadIdx.x == 3 && get_global_id(1) == 13",
    ] {
        let mut prompt = subject.at_line("matmul", "the store", lanes);
        assert_focus(&prompt.ok("focus")["value"], [1, 1, 0], [3, 5, 0]);
        assert_eq!(prompt.print("row * 100 + column"), "1311");
        assert_eq!(number(&mut prompt, "sum"), partial_sum(row, column, N));
        assert_eq!(prompt.text("whatis sum"), "type = float\n");
        assert_contains(&prompt.text("info locals"), "row = 13");
        assert_contains(&prompt.text("bt full"), "column = 11");
        assert_eq!(prompt.print("threadIdx"), "{x = 3, y = 5, z = 0}");
        // Only a launch knows the length of its arguments.
        let all = if subject.is_core() { "stats a[0]@256" } else { "stats a" };
        assert_eq!(prompt.ok(all)["value"]["count"], N * N);
        assert_focus(&prompt.ok("focus thread 1,5")["value"], [1, 1, 0], [1, 5, 0]);
        assert_eq!(prompt.print("get_global_id(0)"), "9");
        subject.finish(prompt);
    }
}

pub(super) fn lanes_behind_a_barrier_share_their_memory(subject: &Subject) {
    let mut prompt = subject.at_line("reduce", "adds a pair", "block 2 thread 0");
    let weighted = |lane: i64| (2 * 64 + lane + 1) * [3, -1, 4, 2][lane as usize % 4];
    assert_eq!(prompt.print("width"), "32");
    assert_eq!(prompt.print("partial[63]"), weighted(63).to_string());
    // PoCL keeps neither a location nor a symbol for a constant of the program.
    let constant = if subject.is_pocl() { "<optimised out>" } else { "{3, -1, 4, 2}" };
    assert_eq!(prompt.print("weights"), constant);
    let answers = prompt.ok("thread apply all print own[0] * own[1]")["value"]["threads"].clone();
    let values = answers.as_array().unwrap().iter().map(|each| each["value"]["value"].clone());
    assert_eq!(
        Value::from_iter(values),
        Value::from_iter((0..64).map(|at| weighted(at).to_string()))
    );
    prompt.ok("focus thread 41");
    assert_eq!((prompt.print("lane"), prompt.print("own")), ("41".into(), "{170, -1}".into()));
    subject.finish(prompt);
}

pub(super) fn code_and_registers_are_the_lanes(subject: &Subject) {
    let mut prompt = subject.at_line("matmul", "in product", "block 0,1 thread 2,1");
    let frames = prompt.ok("bt")["value"]["frames"].clone();
    // In C++ a name has its parameters.
    let name = |level: usize| frames[level]["function"].as_str().unwrap().split('(').next();
    assert_eq!((name(0), name(1)), (Some("product"), Some("matmul")));
    assert_eq!(number(&mut prompt, "x"), left(9 * N));
    assert_contains(&prompt.text("list"), "in product");
    assert_contains(&prompt.text("disassemble"), "=> ");
    assert_eq!(prompt.ok("x/2i $pc")["value"]["instructions"][0]["address"], frames[0]["address"]);
    // The lanes of an AMD wave have one program counter.
    let list = if subject.amd_gpu().is_some() { "warp_registers" } else { "registers" };
    assert_eq!(prompt.ok("info registers pc")["value"][list][0]["value"], frames[0]["address"]);
    let first = prompt.ok("info registers")["value"]["registers"][0].clone();
    assert_contains(
        &prompt.print(&format!("/x ${}", first["name"].as_str().unwrap())),
        first["value"].as_str().unwrap(),
    );
    assert_eq!(prompt.ok("up")["value"]["frame"]["line"], subject.line("the call"));
    assert_eq!(prompt.print("row * 100 + column"), "902");
    assert_contains(&prompt.text("x/2fw a + 3"), "1.5  2.0");
    assert_contains(&prompt.text("info frame"), "matmul");
    assert_eq!(prompt.ok("info line")["value"]["line"], subject.line("the call").to_string());
    assert_eq!(prompt.ok("info sharedlibrary")["value"]["modules"][0]["debug_info"], true);
    assert_contains(&prompt.text("info spaces"), "global");
    assert_contains(&prompt.error("x/1x 8"), "cannot read memory at 0x8");
    subject.finish(prompt);
}

pub(super) fn a_wrong_focus_is_explained(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "matmul");
    assert_contains(&prompt.error("focus block 0"), "'enter'");
    prompt.run("enter");
    for (command, message) in [
        ("focus block 2", "no block 2,0,0; its last is 1,1,0"),
        ("focus thread 0,8", "no thread 0,8,0; its last is 7,7,0"),
        ("focus warp 99", "no lane 0 in warp 99"),
        ("focus kernel 999999", "'info kernels'"),
        ("focus block x", "usage: focus"),
        ("target gpu", "usage: target"),
        ("enter", "not at a launch"),
        ("finish", "the kernel's own frame"),
        ("break :99999", "lines"),
        ("break if missing > 1", "no 'missing' here"),
    ] {
        assert_contains(&prompt.error(command), message);
    }
    assert_focus(&prompt.ok("focus")["value"], [0; 3], [0; 3]);
    assert_ends_right(prompt);
}
