//! However a session ends, a service that had device breakpoints runs on.

use std::{thread, time::Duration};

use acctrace_tests::{Prompt, Random, Service, assert_contains, wait_until};
use nix::sys::signal::{Signal, kill};

use super::subject::Subject;

/// With a breakpoint that every lane meets, and none stops at.
fn in_kernel(subject: &Subject, service: &Service, options: &[&str]) -> Prompt {
    let mut prompt = subject.at_launch_of(service, options);
    assert_eq!(prompt.run("enter")["cause"], "entered");
    prompt.all_ok(&["delete", &format!("break :{} if n == 0", subject.line("the call"))]);
    prompt
}

fn assert_recovers(service: &mut Service) {
    wait_until("the service is let go", || !service.is_traced());
    service.assert_running();
}

pub(super) fn a_detach_leaves_no_breakpoint(subject: &Subject) {
    let mut service = subject.service();
    for _ in 0..2 {
        let mut prompt = in_kernel(subject, &service, &[]);
        prompt.ok("break product");
        subject.has_watchpoints().then(|| prompt.ok("watch c[3]"));
        prompt.run("continue");
        prompt.send("detach");
        prompt.finish().with_status(0);
        service.assert_running();
    }
    service.assert_unharmed();
}

pub(super) fn the_time_limit_frees_both_targets(subject: &Subject) {
    let mut service = subject.service();
    for command in ["hold 100ms", "continue host"] {
        let mut prompt = in_kernel(subject, &service, &["--max-stop", "4s"]);
        prompt.send(command);
        assert_eq!(prompt.expect_record("detach")["reason"], "max_stop");
        assert_recovers(&mut service);
    }
    // A suspended acctrace cannot detach, so the warden and the helper must.
    let mut prompt = in_kernel(subject, &service, &[]);
    prompt.ok("hold 1s");
    prompt.signal(Signal::SIGSTOP);
    assert_recovers(&mut service);
    prompt.signal(Signal::SIGKILL);
    service.assert_unharmed();
}

pub(super) fn a_kill_of_acctrace_harms_nothing(subject: &Subject) {
    let (mut service, mut random) = (subject.service(), Random(5));
    for command in ["bt", "continue", "next 1000", "continue device", "continue host", "step 1000"]
    {
        let mut prompt = in_kernel(subject, &service, &[]);
        prompt.send(command);
        thread::sleep(Duration::from_millis(random.below(60) as u64));
        prompt.signal(Signal::SIGKILL);
        prompt.wait();
        assert_recovers(&mut service);
    }
    service.assert_unharmed();
}

pub(super) fn a_kill_of_the_helper_leaves_the_host(subject: &Subject) {
    let mut service = subject.service();
    for is_running in [false, true] {
        let mut prompt = in_kernel(subject, &service, &[]);
        let helper = prompt.helper();
        if is_running {
            prompt.ok("continue");
        }
        kill(helper, Signal::SIGKILL).unwrap();
        let error = match is_running {
            true => prompt.expect_record("stop")["error"].as_str().unwrap().to_owned(),
            false => prompt.error("info registers"),
        };
        assert_contains(&error, "SIGKILL");
        prompt.ok("target host");
        assert_contains(&prompt.text("thread apply all bt"), "in main at ");
        prompt.ok("break launch matmul");
        assert_eq!(prompt.run("continue")["cause"], "launch");
        assert_eq!(prompt.run("enter")["cause"], "entered");
        prompt.send("detach");
        prompt.finish().with_status(0);
        service.assert_running();
    }
    service.assert_unharmed();
}
