//! A helper with a half in the process, which it wakes and ends outside any launch.

use std::fs;

use acctrace_tests::{Prompt, Service, assert_contains, program_source, wait_until};
use nix::sys::signal::Signal;

use super::Acme;

fn start(wait: &str) -> (Acme, Service) {
    let acme = Acme::installed();
    acme.write(
        "acme-helper",
        &fs::read_to_string(program_source("device/acme_engine.py")).unwrap(),
    );
    let service = Service::start(&acme.program_named("device/acme_engine"), &[wait]);
    (acme, service)
}

fn attached(acme: &Acme, service: &Service) -> Prompt {
    let pid = service.pid().to_string();
    let mut prompt = Prompt::at_first_stop(&mut acme.acctrace(&["attach", &pid, "--json"]));
    assert_contains(&prompt.text("info devices"), "Acme Engine");
    prompt
}

#[track_caller]
fn assert_visits(service: &mut Service, count: u32) {
    wait_until("the service is let go", || {
        service.send("report");
        service.expect(" came, ").contains(&format!("{count} came, {count} went"))
    });
    service.assert_running();
}

#[test]
fn a_waiting_thread_makes_the_call_and_waits_on() {
    for wait in ["read", "poll", "pselect"] {
        let (acme, mut service) = start(wait);
        // After an earlier stop, the kernel no longer says which call a timed wait is.
        let pid = service.pid().to_string();
        acctrace_tests::CommandExt::run(&mut acme.acctrace(&["attach", &pid, "--batch"]));
        let mut prompt = attached(&acme, &service);
        prompt.send("detach");
        let stderr = prompt.finish().with_status(0).stderr;
        assert!(!stderr.contains("warning"), "{wait}: {stderr}");
        assert_visits(&mut service, 1);
        service.assert_unharmed();
    }
}

#[test]
fn a_signal_to_end_still_leaves_in_a_stop() {
    let (acme, mut service) = start("read");
    for (visit, is_running) in [(1, false), (2, true)] {
        let mut prompt = attached(&acme, &service);
        if is_running {
            prompt.ok("continue");
        }
        prompt.signal(Signal::SIGTERM);
        prompt.wait();
        assert_visits(&mut service, visit);
    }
    service.assert_unharmed();
}

#[test]
fn the_helpers_core_is_copied_out() {
    let (acme, service) = start("read");
    let (mut prompt, path) = (attached(&acme, &service), acme.workshop.path("a core"));
    for (option, repeats) in [("", 300_000), ("--small", 1)] {
        let saved = prompt.ok(&format!("device-core {option} '{}'", path.display()));
        assert_eq!(saved["value"]["device_core"]["bytes"], repeats * 10);
        assert!(fs::read_to_string(&path).unwrap() == "0123456789".repeat(repeats));
    }
    assert_contains(&prompt.error("device-core /no/such/folder/core"), "/no/such/folder");
    assert_contains(&prompt.error("device-core --large"), "usage: device-core");
    prompt.send("detach");
    prompt.finish().with_status(0);
    service.assert_unharmed();
}
