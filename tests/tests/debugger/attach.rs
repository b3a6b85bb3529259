//! `acctrace attach`.

use acctrace_tests::{
    CommandExt as _, Service, Terminal, acctrace, assert_contains, binary, wait_until,
};
use nix::sys::signal::Signal;

use crate::{Prompt, counted};

#[test]
fn it_stops_all_threads_and_follows_the_process_to_its_exit() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["3", "0"]);
    let mut prompt = Prompt::attached(&service, &[]);
    assert!(service.all_threads_are('t'));
    assert_contains(&prompt.text("bt"), "in main at ");
    prompt.ok("continue");
    service.finish().with_status(0);
    assert_eq!(prompt.expect_record("exit")["pid"], service.pid());
    assert!(prompt.wait().success());
}

#[test]
fn a_step_out_of_a_sleeping_system_call_waits_for_it() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["1", "0"]);
    wait_until("it reads", || service.thread_status("State")[0].starts_with('S'));
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok("stepi");
    service.send("ping");
    assert_eq!(prompt.expect_record("stop")["cause"], "step");
    prompt.finish().with_status(0);
    service.expect("pong");
    service.assert_unharmed();
}

#[test]
fn job_control_works_while_breakpoints_are_planted() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["2", "0"]);
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok("break exercise if value < 0");
    prompt.ok("continue");
    service.signal(Signal::SIGSTOP);
    let stopped =
        nix::sys::wait::waitpid(service.nix_pid(), Some(nix::sys::wait::WaitPidFlag::WUNTRACED));
    assert_eq!(
        stopped,
        Ok(nix::sys::wait::WaitStatus::Stopped(service.nix_pid(), Signal::SIGSTOP))
    );
    service.signal(Signal::SIGCONT);
    service.send("ping");
    service.expect("pong");
    service.finish().with_status(0);
}

#[test]
fn a_process_that_is_missing_or_held_is_explained() {
    assert_contains(
        &acctrace(&["attach", "2147483647"]).run().with_status(1).stderr,
        "there is no process",
    );
    let (_workshop, program) = counted();
    let service = Service::start(&program, &["1", "0"]);
    let first = Prompt::attached(&service, &[]);
    let second = acctrace(&["attach"]).on(&service).run().with_status(1);
    assert_contains(
        &second.stderr,
        &format!("held by another debugger, acctrace (pid {})", first.pid()),
    );
}

#[test]
fn ctrl_c_leads_to_the_prompt_where_an_empty_line_repeats_a_step() {
    let (workshop, program) = counted();
    let service = Service::start(&program, &["2", "0"]);
    let terminal = Terminal::open(&workshop);
    terminal.enter(&format!("{} attach {}; echo status $?", binary().display(), service.pid()));
    terminal.expect("(acctrace)", 1);
    terminal.enter("continue");
    wait_until("the service runs", || !service.thread_status("State")[0].starts_with('t'));
    terminal.press(&["C-c"]);
    for (prompts, line) in (2..).zip(["tbreak exercise", "continue", "stepi", "", "x/i $pc"]) {
        terminal.expect("(acctrace)", prompts);
        terminal.enter(line);
    }
    terminal.expect("(acctrace)", 7);
    assert_eq!(terminal.screen().matches("\nexercise at ").count(), 2);
    terminal.press(&["C-c"]);
    terminal.expect("status 0", 1);
    service.assert_unharmed();
}
