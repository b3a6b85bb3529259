//! Launch breakpoints at the prompt, and breakpoints that share an instruction with a uprobe.

use acctrace_tests::{CommandExt as _, Service, acctrace, assert_contains, wait_until};

use crate::{Prompt, built};

#[test]
fn launch_breakpoints_come_and_go() {
    let (_workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["2"]);
    let mut prompt = Prompt::at_first_stop(
        acctrace(&["--break-on-launch", "matmul", "--if", "grid.x == 2", "--json"]).on(&service),
    );
    prompt.ok("delete 1");
    prompt.ok("break launch matmul if grid.x == 3");
    prompt.ok("break-on-launch relu if hits > 3");
    for _ in 0..8 {
        assert_eq!(prompt.run("continue")["launch"]["kernel"], "relu");
    }
    prompt.ok("disable 3");
    prompt.ok("condition 2");
    for _ in 0..3 {
        assert_eq!(prompt.run("continue")["launch"]["kernel"], "matmul");
    }
    prompt.ok("delete");
    prompt.ok("continue");
    wait_until("the service is let go", || !service.is_traced());
    service.assert_unharmed();
    assert_eq!(prompt.finish().each("stop", "/pid").len(), 12);
}

#[test]
fn attach_places_probes_only_for_the_first_launch_breakpoint() {
    let (_workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["1"]);
    let mut prompt = Prompt::attached(&service, &[]);
    assert_eq!(prompt.links(), 0);
    assert_contains(&prompt.error("info launch"), "not at a launch");
    prompt.ok("tbreak launch matmul");
    assert_eq!(prompt.run("continue")["launch"]["kernel"], "matmul");
    assert_eq!(prompt.text("info breakpoints"), "No breakpoints.\n");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

/// The addresses of the launch function's first instructions, one of which has the probe.
fn first_instructions(prompt: &mut Prompt) -> Vec<String> {
    let listing = prompt.ok("x/12i cuLaunchKernel")["value"]["instructions"].take();
    let rows = listing.as_array().unwrap().iter();
    let until_branch = rows.scan(false, |has_branched, row| {
        (!std::mem::replace(has_branched, row["text"].as_str().unwrap().starts_with(['j', 'c'])))
            .then_some(row)
    });
    until_branch.map(|row| row["address"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_breakpoint_on_a_uprobe_works_whichever_comes_and_goes_first() {
    let (_workshop, program) = built("service", &[]);
    for probe_comes_first in [true, false] {
        let mut service = Service::start(&program, &["0"]);
        let trace = || {
            let mut trace = acctrace(&["trace", "--no-stop", "--json"]).on(&service).start();
            trace.expect_record("ready");
            trace
        };
        let early = probe_comes_first.then(trace);
        let mut prompt = Prompt::attached(&service, &[]);
        let addresses = first_instructions(&mut prompt);
        addresses.iter().for_each(|address| drop(prompt.ok(&format!("break *{address}"))));
        let mut trace = early.unwrap_or_else(trace);
        let is_probed =
            |address: &String| prompt.print(&format!("*(unsigned char *){address} == 0xcc")) != "0";
        assert_eq!(addresses.iter().map(is_probed).filter(|probed| *probed).count(), 1);

        let round = |prompt: &mut Prompt| {
            while prompt.run("continue")["frame"]["address"] != *addresses[0] {}
            for address in &addresses[1..] {
                assert_eq!(prompt.run("continue")["frame"]["address"], **address);
            }
        };
        round(&mut prompt);
        round(&mut prompt);
        trace.expect_record("launch");
        if probe_comes_first {
            trace.signal(nix::sys::signal::Signal::SIGINT);
            trace.wait();
            round(&mut prompt);
        }
        prompt.finish().with_status(0);
        service.assert_running();
        drop(trace);
        service.assert_unharmed();
    }
}

#[test]
fn single_steps_pass_a_probe_and_stop_at_its_launch() {
    let (_workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["0"]);
    let mut prompt =
        Prompt::at_first_stop(acctrace(&["--break-on-launch", "matmul", "--json"]).on(&service));
    prompt.ok("tbreak multiply");
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    assert!((0..60).any(|_| prompt.run("stepi")["cause"] == "launch"));
    assert_eq!(prompt.run("finish")["returned"], "CUDA_SUCCESS (0)");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

#[test]
fn stop_thread_leaves_the_others_running() {
    let (_workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["2"]);
    let mut prompt = Prompt::at_first_stop(
        acctrace(&["--break-on-launch", "*", "--stop", "thread", "--json"]).on(&service),
    );
    let stopped =
        || service.thread_status("State").iter().filter(|state| state.starts_with('t')).count();
    wait_until("only one thread is stopped", || stopped() == 1);
    assert_eq!(
        prompt.text("info threads").matches("[running: --stop thread holds only one]").count(),
        3
    );
    assert_eq!(prompt.expect_record("lost")["cause"], "passed_during_stop");
    assert_eq!(prompt.run("finish")["cause"], "finish");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}

#[test]
fn breakpoints_and_steps_work_among_those_that_stand_in_for_uprobes() {
    let (_workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["2"]);
    let mut command = acctrace(&["--break-on-launch", "matmul", "--json"]);
    let mut prompt = Prompt::at_first_stop(command.env("ACCTRACE_NO_BPF", "1").on(&service));
    assert_eq!(prompt.links(), 0);
    assert_eq!(prompt.run("finish")["returned"], "CUDA_SUCCESS (0)");
    prompt.ok("tbreak multiply");
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    assert!((0..60).any(|_| prompt.run("stepi")["cause"] == "launch"));
    prompt.all_ok(&["delete", "break launch relu"]);
    assert_eq!(prompt.run("continue")["launch"]["kernel"], "relu");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}
