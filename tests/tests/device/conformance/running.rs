//! Steps, breakpoints, watchpoints and faults, and the coupling of the two targets.

use acctrace_tests::{Prompt, assert_contains};

use super::subject::{N, Subject, assert_ends_right, assert_focus, left, number, partial_sum};

pub(super) fn steps_stay_with_their_lane(subject: &Subject) {
    let mut prompt = subject.at_line("matmul", "the call", "block 1 thread 2,3");
    let go = |prompt: &mut Prompt, command, marker| {
        let stop = prompt.run(command);
        assert_focus(&stop, [1, 0, 0], [2, 3, 0]);
        assert_eq!(stop["frame"]["line"], subject.line(marker), "{command}: {stop}");
        stop
    };
    go(&mut prompt, "next", "the loop");
    go(&mut prompt, "next 3", "the call");
    assert_eq!(number(&mut prompt, "sum"), partial_sum(3, 10, 2));
    let entry = go(&mut prompt, "step", "in product")["frame"]["address"].clone();
    assert_ne!(go(&mut prompt, "stepi", "in product")["frame"]["address"], entry);
    let product = left(3 * N + 2) * ((2 * N + 10) % 7) as f64;
    let returned = go(&mut prompt, "finish", "the call")["returned"].clone();
    assert_contains(returned.as_str().unwrap(), &format!("= {product}"));
    let store = format!("advance :{}", subject.line("the store"));
    go(&mut prompt, &store, "the store");
    assert_eq!(prompt.run("next 9")["cause"], "lane_exited");
    assert_ends_right(prompt);
}

pub(super) fn a_step_goes_through_a_barrier(subject: &Subject) {
    let mut prompt = subject.at_line("reduce", "fills partial", "block 1 thread 3");
    // A barrier may have no code of its own.
    let lines = std::iter::repeat_with(|| {
        let stop = prompt.run("next");
        assert_focus(&stop, [1, 0, 0], [3, 0, 0]);
        stop["frame"]["line"].as_u64().unwrap() as usize
    });
    assert!(lines.take(5).any(|line| line == subject.line("adds a pair")));
    assert_eq!(prompt.print("partial[62]"), ((64 + 63) * 4).to_string());
    assert_ends_right(prompt);
}

pub(super) fn each_hit_is_counted_once(subject: &Subject) {
    let mut prompt = subject.entered("matmul");
    prompt.ok(&format!(
        "break :{} if threadIdx.x == 4 && threadIdx.y == 6",
        subject.line("the store")
    ));
    let mut blocks = Vec::from_iter((0..4).map(|round| {
        let block = prompt.run("continue")["focus"]["block"].to_string();
        // Another block may stand at the breakpoint meanwhile.
        if round == 0 {
            assert_eq!(prompt.run("stepi")["focus"]["block"].to_string(), block);
        }
        block
    }));
    blocks.sort();
    assert_eq!(blocks, ["[0,0,0]", "[0,1,0]", "[1,0,0]", "[1,1,0]"]);
    let row = prompt.ok("info breakpoints")["value"]["breakpoints"][1].clone();
    assert_eq!((row["hits"].as_u64(), row["target"].as_str()), (Some(4), Some("device")));
    prompt.send("continue");
    assert_contains(&prompt.finish().with_status(0).stdout, " is right");
}

pub(super) fn a_watchpoint_names_the_lane_that_wrote(subject: &Subject) {
    let mut prompt = subject.entered("matmul");
    if !subject.has_watchpoints() {
        assert_contains(&prompt.error("watch c[9 * 16 + 4]"), "watchpoints");
        return assert_ends_right(prompt);
    }
    prompt.ok("watch c[9 * 16 + 4]");
    let stop = prompt.run("continue");
    assert_focus(&stop, [0, 1, 0], [4, 1, 0]);
    assert_eq!(stop["new_value"], partial_sum(9, 4, N).to_string());
    assert_ends_right(prompt);
}

pub(super) fn a_changed_variable_changes_the_result(subject: &Subject) {
    // After the loop, nvcc's debug information has `sum` in a copy that the store does not use.
    let marker = if subject.is_cuda() { "the call" } else { "the store" };
    let mut prompt = subject.at_line("matmul", marker, "block 0 thread 1,2");
    prompt.ok("set var sum = -1");
    assert_eq!(prompt.print("sum"), "-1");
    prompt.send("continue");
    assert_contains(&prompt.finish().with_status(1).stderr, "product[index] == expected is false");
}

pub(super) fn either_target_runs_alone(subject: &Subject) {
    let mut prompt = subject.at_line("matmul", "the store", "block 0 thread 0");
    let device = prompt.text("bt");
    assert_eq!(prompt.run("continue host 200ms")["target"], "host");
    assert_contains(&prompt.text("bt"), "in check_matmul at ");
    prompt.ok("focus block 0 thread 0");
    assert_eq!((prompt.text("bt"), prompt.print("c[0]")), (device, "0".into()));

    prompt.ok(&format!("tbreak :{} block 1,1 thread 7,7", subject.line("the store")));
    prompt.ok("target host");
    let host = prompt.text("info registers");
    let stop = prompt.run("continue device");
    // That lane may have run before the first stop.
    if stop["cause"] != "device_idle" {
        assert_focus(&stop, [1, 1, 0], [7, 7, 0]);
        assert_eq!(prompt.run("continue device")["cause"], "device_idle");
    }
    assert_eq!(prompt.text("info registers"), host);
    assert_eq!(prompt.text("info kernels"), "No kernel is on the device.\n");
    assert_ends_right(prompt);
}

pub(super) fn a_breakpoint_holds_for_later_launches(subject: &Subject) {
    let service = subject.service();
    let mut prompt = subject.at_launch_of(&service, &[]);
    assert_eq!(prompt.run("continue device")["cause"], "device_idle");
    let mut kernels = vec![prompt.run("enter")["focus"]["kernel_id"].clone()];
    prompt.all_ok(&["delete 1", "break product block 1 thread 1 if x == 0"]);
    for _ in 0..3 {
        let stop = prompt.run("continue");
        assert_focus(&stop, [1, 0, 0], [1, 0, 0]);
        kernels.push(stop["focus"]["kernel_id"].clone());
    }
    kernels.dedup();
    assert_eq!(kernels.len(), 3, "{kernels:?}");
    prompt.send("detach");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

pub(super) fn a_refused_launch_is_not_entered(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "refused");
    prompt.ok("delete");
    assert_contains(prompt.run("enter")["error"].as_str().unwrap(), "was not entered");
    prompt.ok("set var released = 1");
    assert_ends_right(prompt);
}

pub(super) fn a_fault_stops_at_its_lane(subject: &Subject) {
    let mut prompt = subject.at_launch("fault", "fault");
    let stop = prompt.run("continue");
    assert_eq!(
        (stop["cause"].as_str(), stop["focus"]["state"].as_str()),
        (Some("fault"), Some("faulted"))
    );
    assert_focus(&stop, [2, 0, 0], subject.blamed_thread());
    subject.assert_blames_the_bad_store(&stop, &stop["description"]);
    prompt.ok("focus thread 37");
    assert_eq!(prompt.print("id"), "165");
    prompt.ok("target host");
    assert_contains(&prompt.text("bt"), "in main at ");
}

pub(super) fn the_hosts_breakpoints_and_the_devices_lose_no_hit(subject: &Subject) {
    let service = subject.service();
    let mut prompt = subject.at_launch_of(&service, &[]);
    prompt.all_ok(&["delete", "break check_matmul"]);
    // The launching thread and the kernel race, so either stop may come first.
    let mut causes = ["enter", "continue"].map(|command| prompt.run(command)["cause"].to_string());
    causes.sort();
    assert_eq!(causes, [r#""breakpoint""#, r#""entered""#]);
    prompt.all_ok(&["target device", "delete", "break product block 0 thread 1,1 if x == 8"]);
    prompt.all_ok(&["target host", "break check_matmul"]);
    let targets = Vec::from_iter((0..20).map(|_| prompt.run("continue")["target"].clone()));
    let on_host = targets.iter().filter(|target| **target == "host").count();
    assert!((9..=11).contains(&on_host), "{targets:?}");
    prompt.send("detach");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

pub(super) fn a_line_breakpoint_can_be_set_at_the_launch(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "matmul");
    prompt.ok(&format!("break :{} block 1,1 thread 2,3", subject.line("the store")));
    let stop = prompt.run("continue");
    assert_focus(&stop, [1, 1, 0], [2, 3, 0]);
    assert_eq!(number(&mut prompt, "sum"), partial_sum(11, 10, N));
    assert_ends_right(prompt);
}

pub(super) fn queued_launches_keep_their_turn(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "queued");
    assert_eq!(prompt.run("enter")["cause"], "entered");
    prompt.ok(&format!("break :{} block 1,1 thread 7,7", subject.line("the store")));
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    let next = prompt.run("continue");
    assert_eq!(next["cause"], "launch", "{}", prompt.finish().stdout);
    assert_eq!(prompt.run("enter")["cause"], "entered");
    assert_ends_right(prompt);
}

pub(super) fn a_line_of_one_kernel_does_not_stop_another(subject: &Subject) {
    let mut prompt = subject.entered("reduce");
    prompt.ok(&format!("break :{}", subject.line("the store")));
    prompt.send("continue");
    let stdout = prompt.finish().with_status(0).stdout;
    assert_contains(&stdout, "reduce is right");
    assert!(!stdout.contains(r#""cause":"breakpoint""#), "{stdout}");
}
