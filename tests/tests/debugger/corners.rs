//! States of a process that are awkward for a tracer.

use acctrace_tests::{
    CommandExt as _, Service, Terminal, Workshop, acctrace, assert_contains, binary, wait_until,
};
use nix::sys::signal::Signal;

use crate::{Prompt, built};

fn in_corner(what: &str) -> (Workshop, Service) {
    let (workshop, program) = built("debugger/corners", &[]);
    (workshop, Service::start(&program, &[what]))
}

fn assert_finishes(mut service: Service) {
    service.send("");
    assert_contains(&service.finish().with_status(0).stdout, "finished");
}

#[test]
fn an_exec_in_the_middle_of_attaching() {
    let (_workshop, service) = in_corner("exec");
    let run = acctrace(&["attach", "--json", "--batch", "--ex", "info threads"])
        .on(&service)
        .run()
        .with_status(0);
    assert_eq!(run.each("stop", "/cause"), ["attach"]);
    assert_finishes(service);
}

#[test]
fn a_step_that_is_given_up_under_a_temporary_signal_mask() {
    let (_workshop, service) = in_corner("ppoll");
    wait_until("it polls", || service.all_threads_are('S'));
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok("stepi");
    wait_until("it polls again", || service.all_threads_are('S'));
    prompt.signal(Signal::SIGKILL);
    wait_until("it is let go", || !service.is_traced());
    assert_finishes(service);
}

#[test]
fn a_step_out_of_a_handler_that_ends_just_behind_a_breakpoint() {
    let (_workshop, mut service) = in_corner("sigreturn");
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.all_ok(&["break *pushes", "break on_signal"]);
    service.send("");
    prompt.run("continue");
    service.signal(Signal::SIGUSR1);
    assert_eq!(prompt.run("continue")["frame"]["function"], "on_signal");
    prompt.run("finish");
    prompt.run("stepi 2");
    assert_eq!(prompt.print("(char *)$pc - (char *)pushes"), "1");
    prompt.finish().with_status(0);
    assert_contains(&service.finish().with_status(0).stdout, "finished");
}

/// The kernel takes the trace flag for the program's own from a `popf` on.
#[test]
fn steps_over_popf_leave_no_trace_flag() {
    for signal in [None, Some(Signal::SIGUSR1), Some(Signal::SIGWINCH)] {
        let (_workshop, mut service) = in_corner("popf");
        let mut prompt = Prompt::attached(&service, &[]);
        prompt.ok("tbreak *pops");
        service.send("");
        prompt.run("continue");
        prompt.run("stepi");
        // The signal waits for a step's first instruction, and so arrives at the `popf`.
        assert_contains(&prompt.text("x/i $pc + 1"), "popf");
        signal.into_iter().for_each(|signal| service.signal(signal));
        assert_eq!(prompt.run("next")["cause"], "step", "{signal:?}");
        assert_contains(&prompt.text("x/i $pc"), "ret");
        prompt.finish().with_status(0);
        assert_contains(&service.finish().with_status(0).stdout, "finished");
    }
}

#[test]
fn no_trap_is_planted_under_a_child_that_shares_the_memory_and_is_not_traced() {
    let (_workshop, service) = in_corner("spawning");
    let mut prompt = Prompt::attached(&service, &[]);
    assert_contains(&prompt.error("break touch"), "in the middle of starting a program");
    prompt.ok("continue");
    assert_finishes(service);
}

#[test]
fn a_waited_for_child_with_memory_of_its_own_has_no_traps() {
    let (_workshop, service) = in_corner("copy");
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.all_ok(&["break touch", "continue"]);
    assert_finishes(service);
}

#[test]
fn a_stream_of_ignored_signals_does_not_keep_a_wait_from_its_timeout() {
    let (_workshop, service) = in_corner("epoll");
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok("continue");
    assert_finishes(service);
}

#[test]
fn the_warden_leaves_a_process_whose_main_thread_has_exited_with_a_watchpoint() {
    let (_workshop, mut service) = in_corner("leader");
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.all_ok(&["watch count", "continue"]);
    service.send("");
    wait_until("the main thread is gone", || service.thread_status("State")[0].starts_with('Z'));
    service.send("");
    assert_eq!(prompt.expect_record("stop")["new_value"], "1");
    prompt.finish().with_status(0);
    wait_until("it is let go", || !service.is_traced());
    assert_finishes(service);
}

#[test]
fn ctrl_c_is_kept_from_a_command_that_has_breakpoints() {
    let (workshop, program) = built("steps", &[]);
    let terminal = Terminal::open(&workshop);
    let command = format!("{} matmul :wait", program.display());
    terminal.enter(&format!(
        "{} --break-on-launch matmul --ex 'break main' --ex c -- {command}; echo status $?",
        binary().display()
    ));
    terminal.expect("ready", 1);
    terminal.press(&["C-c"]);
    terminal.expect("(acctrace)", 1);
    terminal.enter("detach");
    terminal.expect("detached", 1);
    terminal.enter("");
    terminal.expect("status 0", 1);
}
