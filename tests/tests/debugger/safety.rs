//! No trap is left behind, however acctrace ends.

use std::{thread, time::Duration};

use acctrace_tests::{CommandExt as _, Service, acctrace, assert_contains, wait_until};
use nix::sys::signal::{Signal, kill, killpg};

use crate::{Prompt, assert_freed, built, counted, warden_of};

#[test]
fn after_sigkill_among_breakpoints_watchpoints_and_steps() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["8", "0", "sf"]);
    let scripts: [&[&str]; 4] = [
        &["break exercise if value < -1", "break triple if 0", "continue"],
        &["watch watched if watched < 0", "awatch table[1] if 0", "continue"],
        &["tbreak exercise", "continue", "stepi 1000000"],
        &[
            &["break exercise", "watch watched"][..],
            &["continue", "next", "step", "finish"].repeat(200),
        ]
        .concat(),
    ];
    for round in 0..24u64 {
        let mut command = acctrace(&["attach", "--json", "--batch"]);
        command.args(scripts[round as usize % 4].iter().flat_map(|line| ["--ex", line]));
        let mut debugger = command.on(&service).start();
        debugger.expect(r#""command":"continue","ok":true"#);
        thread::sleep(Duration::from_micros(round * 7919 % 120_000));
        killpg(debugger.nix_pid(), Signal::SIGKILL).unwrap();
        debugger.wait();
        assert_freed(&mut service);
    }
    service.assert_unharmed();
}

#[test]
fn after_sigkill_in_calls_that_meet_breakpoints() {
    let (_workshop, program) = built("service", &[]);
    let mut service = Service::start(
        "env".as_ref(),
        &["STAND_IN_OPAQUE=1", program.to_str().unwrap(), "8", "churn"],
    );
    for round in 0..8u64 {
        let mut prompt = Prompt::at_first_stop(
            acctrace(&["--break-on-launch", "matmul", "--json"]).on(&service),
        );
        prompt.all_ok(&["condition 1 hits == 0", "break cuFuncGetName", "continue"]);
        thread::sleep(Duration::from_micros(30_000 + round * 7919 % 50_000));
        prompt.signal(Signal::SIGKILL);
        prompt.wait();
        assert_eq!(prompt.finish().each("stop", "/cause"), ["launch"], "our own calls are no hits");
        assert_freed(&mut service);
    }
    service.assert_unharmed();
}

#[test]
fn at_a_stop_even_the_warden_may_be_killed() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["4", "0"]);
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.all_ok(&["break exercise", "watch watched"]);
    ["continue", "stepi", "stepi"].into_iter().for_each(|line| drop(prompt.run(line)));
    let warden = warden_of(&service);
    prompt.signal(Signal::SIGSTOP);
    kill(warden, Signal::SIGKILL).unwrap();
    prompt.signal(Signal::SIGKILL);
    assert_freed(&mut service);
    service.assert_unharmed();
}

#[test]
fn acctrace_takes_out_the_traps_of_a_warden_that_was_killed() {
    let (_workshop, program) = counted();
    let service = Service::start(&program, &["2", "0"]);
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.all_ok(&["break finished", "watch table[0]", "continue"]);
    wait_until("the service runs", || !service.thread_status("State")[0].starts_with('t'));
    kill(warden_of(&service), Signal::SIGKILL).unwrap();
    prompt.wait();
    assert_contains(&prompt.finish().with_status(1).stderr, "does the ptrace work was killed");
    service.assert_unharmed();
}

#[test]
fn the_time_limit_holds_while_acctrace_is_frozen() {
    let (_workshop, program) = counted();
    let mut service = Service::start(&program, &["2", "0"]);
    for script in [&["break exercise"][..], &["break exercise if 0", "continue"]] {
        let mut prompt = Prompt::attached(&service, &["--max-stop", "3s"]);
        prompt.all_ok(script);
        prompt.signal(Signal::SIGSTOP);
        assert_freed(&mut service);
        prompt.signal(Signal::SIGCONT);
        assert_eq!(prompt.expect_record("detach")["reason"], "max_stop");
    }
    service.assert_unharmed();
}

#[test]
fn sleeping_system_calls_are_not_broken_off_by_breakpoints() {
    let (_workshop, program) = built("blocked_calls", &[]);
    let mut service = Service::start(&program, &[]);
    wait_until("all threads sleep", || service.all_threads_are('S'));
    let mut prompt = Prompt::attached(&service, &[]);
    prompt.ok("break cuLaunchKernel");
    ["continue", "finish", "continue", "next"].into_iter().for_each(|line| drop(prompt.run(line)));
    prompt.finish().with_status(0);
    assert_freed(&mut service);
    service.assert_unharmed();
}
