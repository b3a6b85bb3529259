//! The mock accelerator, as an outside plugin. Nothing here runs on hardware.

mod running;

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Mock, Prompt, assert_contains, wait_until};
use nix::{sys::signal::Signal, unistd::Pid};
use serde_json::{Value, json};

/// The first stop at the line that has `marker`, in the mode of the kernel's name.
fn stopped_at(mock: &Mock, kernel: &str, marker: &str, rest: &str) -> (Prompt, Value) {
    let mut prompt = mock.at_launch(kernel, kernel);
    assert_eq!(prompt.run("enter")["cause"], "entered");
    prompt.ok(&format!("break :{} {rest}", Mock::line(marker)));
    let stop = prompt.run("continue");
    assert_eq!(stop["frame"]["line"], Mock::line(marker), "{stop}");
    (prompt, stop)
}

/// Each range's first thread, count, state and line.
fn lanes(prompt: &mut Prompt, command: &str) -> Vec<Value> {
    let row = |it: &Value| {
        json!([it["from"]["thread"][0], it["count"], it["state"], it["frame"]["line"]])
    };
    prompt.ok(command)["value"]["lanes"].as_array().unwrap().iter().map(row).collect()
}

/// A program's device, or acctrace's helper.
fn mock_child_of(parent: u32) -> Pid {
    let tasks = fs::read_dir(format!("/proc/{parent}/task")).unwrap().flatten();
    let children: String =
        tasks.flat_map(|task| fs::read_to_string(task.path().join("children"))).collect();
    let is_mock = |pid: &&str| {
        fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.ends_with("mockacc-helper"))
    };
    let found = children.split_whitespace().find(is_mock);
    Pid::from_raw(found.map_or_else(|| panic!("none of {children}"), |pid| pid.parse().unwrap()))
}

#[track_caller]
fn assert_steps_to(prompt: &mut Prompt, command: &str, marker: &str) {
    let stop = prompt.run(command);
    assert_eq!(stop["frame"]["line"], Mock::line(marker), "{stop}");
}

#[track_caller]
fn assert_ends_right(prompt: Prompt) {
    assert_contains(&prompt.run_out(), " is right");
}

#[test]
fn the_programs_are_right_without_a_debugger() {
    let mock = Mock::default();
    let run = |mode| Command::new(&mock.program).args(mock.arguments(mode)).run().with_status(0);
    for mode in ["matmul", "stranger", "reload", "reduce", "diverge", "wide"] {
        assert_contains(&run(mode).stdout, &format!("{mode} is right"));
    }
    assert_contains(&run("fault").stdout, "in fault, block [2, 0, 0], thread [37, 0, 0]");
}

#[test]
fn the_device_ends_with_its_program() {
    let mock = Mock::default();
    let mut service = mock.service();
    service.assert_running();
    let executable = format!("/proc/{}/exe", mock_child_of(service.pid()));
    service.signal(Signal::SIGKILL);
    wait_until("the device has ended", || fs::read_link(&executable).is_err());
}

#[test]
fn a_lane_shows_its_calls_and_code_and_is_labelled_a_mock() {
    let mock = Mock::default();
    let (mut prompt, stop) = stopped_at(&mock, "matmul", "in product", "block 1,1 thread 3,5");
    assert_eq!(stop["focus"]["mock"], true);
    assert_contains(&prompt.text("info devices"), "mock SIMT machine");
    let (row, column) = (13, 11);
    let (x, y) = (row * 16 / 2, column % 7);
    assert_eq!([prompt.print("x"), prompt.print("y")], [x, y].map(|it| it.to_string()));
    let code = prompt.ok("disassemble")["value"]["instructions"].take();
    let current = code.as_array().unwrap().iter().find(|it| it["current"] == true).unwrap();
    assert_eq!((&current["text"], &current["offset"]), (&json!("fmul r5, r2, r3"), &json!(8)));
    assert_eq!(prompt.print("$r3"), (y as f32).to_bits().to_string());
    assert_eq!(prompt.print("$active"), u32::MAX.to_string());
    prompt.all_ok(&["up", "delete"]);
    assert_eq!(prompt.print("row * n + column"), (row * 16 + column).to_string());
    prompt.ok("down");
    assert_contains(prompt.run("finish")["returned"].as_str().unwrap(), &format!("= {}", x * y));
    assert_steps_to(&mut prompt, "next", "the loop");
    assert_steps_to(&mut prompt, "next", "the call");
    assert_eq!(prompt.print("k"), "1");
    assert_steps_to(&mut prompt, "step", "in product");
    assert_ends_right(prompt);
}

#[test]
fn diverged_lanes_stand_on_their_own_lines_and_meet_again() {
    let mock = Mock::default();
    let (mut prompt, _) = stopped_at(&mock, "diverge", "low branch", "if id == 64 + 35");
    let [low, high, joined] = ["low branch", "high branch", "meets again"].map(Mock::line);
    assert_eq!(
        lanes(&mut prompt, "info lanes block"),
        [
            json!([0, 8, "active", low]),
            json!([8, 24, "diverged", high]),
            json!([32, 8, "active", low]),
            json!([40, 24, "exited", null]),
        ]
    );
    prompt.ok("focus thread 20");
    assert_contains(&prompt.error("print twice"), "no 'twice'");
    assert_steps_to(&mut prompt, "next", "meets again");
    assert_eq!(lanes(&mut prompt, "info lanes block")[0], json!([0, 32, "active", joined]));
    assert_eq!(prompt.print("value"), "-84");
    prompt.ok("focus thread 3");
    assert_eq!(prompt.print("value"), "134");
    assert_ends_right(prompt);
}

#[test]
fn each_address_space_is_that_of_the_lane_in_focus() {
    let mock = Mock::default();
    let (mut prompt, _) = stopped_at(&mock, "reduce", "first barrier", "block 2 thread 5");
    assert_steps_to(&mut prompt, "next", "halves");
    assert_eq!(prompt.print("weights"), "{3, -1, 4, 2}");
    assert_eq!(prompt.print("*(int *)constant#8"), "4");
    assert_eq!(prompt.print("*(int **)parameter#8"), prompt.print("sums"));
    for (block, thread, weight) in [(2, 5, -1), (2, 62, 4), (1, 62, 4)] {
        prompt.ok(&format!("focus block {block} thread {thread}"));
        let value = block * 64 + thread + 1;
        assert_eq!(prompt.print("values[blockIdx.x * 64 + lane]"), value.to_string());
        assert_eq!(prompt.print("own"), format!("{{{value}, {weight}}}"));
        assert_eq!(prompt.print("*(int *)local#8"), value.to_string());
        assert_eq!(prompt.print("partial[lane]"), (value * weight).to_string());
        assert_eq!(prompt.print("((int *)shared#0)[lane]"), (value * weight).to_string());
    }
    prompt.ok("watch partial[0]");
    let stop = prompt.run("continue");
    assert_eq!(stop["focus"]["block"], json!([1, 0, 0]));
    assert_eq!(stop["new_value"], (65 * 3 + 97 * 3).to_string());
    assert_ends_right(prompt);
}

#[test]
fn a_fault_is_a_stop_at_its_lane_and_then_takes_its_course() {
    let mock = Mock::default();
    let mut prompt = mock.at_launch("fault", "fault");
    prompt.run("enter");
    let stop = prompt.run("continue");
    assert_eq!((&stop["cause"], &stop["description"]), (&json!("fault"), &json!("invalid access")));
    let focus = &stop["focus"];
    assert_eq!((&focus["block"], &focus["thread"]), (&json!([2, 0, 0]), &json!([37, 0, 0])));
    assert_contains(&prompt.print("&out[index]"), stop["address"].as_str().unwrap());
    let faulted = json!([37, 1, "faulted", Mock::line("the bad store")]);
    assert!(lanes(&mut prompt, "info lanes block").contains(&faulted));
    assert_ends_right(prompt);
}

#[test]
fn a_changed_register_changes_what_the_lane_does() {
    let mock = Mock::default();
    let (mut prompt, _) = stopped_at(&mock, "fault", "the bad store", "if index != id");
    prompt.all_ok(&["set var index = id", "continue"]);
    assert_contains(&prompt.finish().with_status(1).stderr, "== MOCK_LAUNCH_FAILED is false");
}

#[test]
fn a_full_device_is_listed_in_two_rows() {
    let mock = Mock::default();
    let (mut prompt, _) = stopped_at(&mock, "wide", "half of each warp", "");
    let (all, line) = (132 * 2048, Mock::line("half of each warp"));
    assert_eq!(prompt.ok("info kernels")["value"]["kernels"][0]["lanes"], all);
    assert_eq!(
        lanes(&mut prompt, "info lanes"),
        [json!([0, all / 2, "active", line]), json!([16, all / 2, "diverged", line + 1])]
    );
    assert_eq!(prompt.ok("info warps")["value"]["warps"][0]["count"], all / 32);
    prompt.ok("focus block 1055 thread 255");
    assert_eq!(prompt.print("id"), (all - 1).to_string());
    assert_ends_right(prompt);
}
