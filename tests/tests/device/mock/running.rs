//! A device that runs apart from its host.

use nix::sys::signal::kill;

use super::*;

#[test]
fn host_and_device_are_resumed_alone() {
    let mock = Mock::default();
    let mut prompt = mock.at_launch("matmul", "spin");
    assert_contains(&prompt.text("print a[5]"), "an earlier launch of spin has not ended");
    prompt.ok("target device");
    prompt.ok(&format!("break :{}", Mock::line("counts")));
    assert_eq!(prompt.run("continue device")["cause"], "breakpoint");
    let count: i32 = prompt.print("flag[1]").parse().unwrap();
    prompt.run("continue device");
    assert_eq!(prompt.print("flag[1]"), (count + 1).to_string());
    prompt.all_ok(&["delete", "target host"]);
    assert_contains(&prompt.text("bt"), "launch_matmul");

    prompt.ok("break check_matmul");
    assert_eq!(prompt.run("continue host")["frame"]["function"], "check_matmul");
    prompt.ok("target device");
    assert_eq!(prompt.print("flag[1]"), (count + 1).to_string());
    assert_eq!(prompt.run("continue device 20ms")["cause"], "interrupt");
    prompt.all_ok(&["target device", "set var flag[0] = 0"]);
    assert_eq!(prompt.run("continue device")["cause"], "device_idle");
    assert_contains(&prompt.text("bt"), "check_matmul");
    assert_ends_right(prompt);
}

#[test]
fn every_warp_stops_at_a_breakpoint() {
    let mock = Mock::default();
    let (mut prompt, first) = stopped_at(&mock, "diverge", "low branch", "");
    let stops = [first].into_iter().chain((1..8).map(|_| prompt.run("continue")));
    let mut warps =
        Vec::from_iter(stops.map(|stop| {
            ["block", "thread"].map(|field| stop["focus"][field][0].as_u64().unwrap())
        }));
    warps.sort();
    assert_eq!(warps, Vec::from_iter((0..8).map(|warp| [warp / 2, warp % 2 * 32])));
    prompt.send("continue");
    assert_contains(&prompt.finish().with_status(0).stdout, "diverge is right");
}

#[test]
fn a_breakpoint_follows_its_code_into_a_new_module() {
    let mock = Mock::default();
    let mut prompt = mock.at_launch("matmul", "reload");
    prompt.run("enter");
    prompt.ok(&format!("break :{} block 1,1 thread 1,1", Mock::line("the store")));
    let stops = [(); 3].map(|()| prompt.run("continue"));
    assert_eq!(stops.each_ref().map(|stop| &stop["cause"]), ["breakpoint", "launch", "breakpoint"]);
    assert_eq!(prompt.print("row * n + column"), (9 * 16 + 9).to_string());
    assert_ends_right(prompt);
}

#[test]
fn a_service_runs_on_however_the_debugger_leaves() {
    let mock = Mock::default();
    let mut service = mock.service();
    for leaves_by in ["detach", "its own death", "the helper's death"] {
        let mut command = mock.acctrace(&["--break-on-launch", "matmul", "--json"]);
        let mut prompt = Prompt::at_first_stop(command.on(&service));
        // The kernel is older than acctrace, which has to ask the runtime for this name.
        assert_eq!(prompt.print("a[5]"), "2.5");
        prompt.run("enter");
        prompt.ok("break product");
        assert_eq!(prompt.run("continue")["frame"]["function"], "product");
        match leaves_by {
            "its own death" => prompt.signal(Signal::SIGKILL),
            "detach" => prompt.send("detach"),
            _ => {
                kill(mock_child_of(prompt.pid()), Signal::SIGKILL).unwrap();
                prompt.ok("target host");
                assert_contains(&prompt.text("bt"), "serve");
                prompt.send("detach");
            }
        }
        prompt.wait();
        wait_until("the service is free", || !service.is_traced());
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn ctrl_c_stops_a_device_that_runs_alone_and_is_kept_from_the_program() {
    let mock = Mock::default();
    let terminal = acctrace_tests::Terminal::open(&mock.workshop);
    terminal.enter(&format!(
        "ACCTRACE_PLUGINS={} {} --break-on-launch matmul --ex 'continue device' -- {} {}; echo status $?",
        mock.plugins.display(),
        acctrace_tests::binary().display(),
        mock.program.display(),
        mock.arguments("spin").join(" "),
    ));
    terminal.expect("the device runs alone", 1);
    terminal.press(&["C-c"]);
    for (prompts, line) in (1..).zip(["print n", "target device", "set var flag[0] = 0", "detach"])
    {
        terminal.expect("(acctrace)", prompts);
        terminal.enter(line);
    }
    terminal.expect("$1 = 16", 1);
    terminal.expect("spin is right", 1);
    terminal.expect("status 0", 1);
}
