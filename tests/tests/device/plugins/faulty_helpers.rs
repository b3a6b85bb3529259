//! Whatever a helper does, the user is told, and the host target and the process go on.

use std::fs;

use acctrace_tests::{CommandExt as _, assert_contains};

use super::{Acme, RESULT, backend, guides_helper};

/// With that script in the helper's place, or nothing.
#[track_caller]
fn assert_survived(script: Option<&str>, reason: &str) {
    let acme = Acme::installed();
    match script {
        Some(script) => drop(acme.write("acme-helper", script)),
        None => fs::remove_file(acme.folder.join("acme-helper")).unwrap(),
    }
    let mut session = acme.batch(&["print a[0]", "print n", "bt"]);
    let finished = session.launching(&acme.program(), &[]).run();
    let results = finished.each("result", "");
    assert_contains(results[0]["error"].as_str().unwrap_or(&finished.stdout), reason);
    assert!(results[1..].iter().all(|result| result["error"].is_null()), "{results:?}");
    assert_contains(&results[2].to_string(), "main");
    assert_contains(&finished.stdout, RESULT);
}

/// It greets well, and then does this.
fn after_greeting(rest: &str) -> String {
    let greeting = r#"{"reply":{"protocol":1,"abilities":["buffers"]}}"#;
    format!("#!/bin/sh\nread hello\necho '{greeting}' >&0\nread request\n{rest}")
}

#[test]
fn the_guides_helper_reads_a_buffer() {
    let acme = Acme::installed();
    let finished = acme.batch(&["print a[0]@4"]).launching(&acme.program(), &[]).run();
    assert_contains(&finished.stdout, "{1.5, 2.5, 3.5, 4.5}");
    assert_contains(&finished.with_status(0).stdout, RESULT);
}

#[test]
fn only_a_stop_that_needs_the_helper_starts_it() {
    let acme = Acme::installed();
    let (program, mark) = (acme.program(), acme.workshop.path("started"));
    acme.write("acme-helper", &format!("{}open({mark:?}, 'w')", guides_helper()));
    acme.batch(&["bt", "info launch", "print n"]).launching(&program, &[]).run().with_status(0);
    assert!(!mark.exists());
    acme.batch(&["print a[0]"]).launching(&program, &[]).run().with_status(0);
    assert!(mark.exists());
}

#[test]
fn missing() {
    assert_survived(None, "acme-helper does not exist; install it");
    assert_survived(Some("#!/no/such/interpreter"), "lack its interpreter");
    assert_survived(Some("no program"), "or start with #!");
}

#[test]
fn crashing() {
    assert_survived(Some("#!/bin/sh\necho no licence\nexit 3"), "3), after printing: no licence");
    assert_survived(Some(&after_greeting("kill -SEGV $$")), "SIGSEGV");
}

#[test]
fn hanging() {
    assert_survived(Some(&after_greeting("exec sleep 600")), "gave no answer within 10 s");
}

#[test]
fn talking_nonsense() {
    assert_survived(Some("#!/bin/sh\necho Welcome >&0"), "broke the protocol");
    assert_survived(Some(&after_greeting(r#"echo '{"reply":"many"}' >&0"#)), "broke the protocol");
    assert_survived(Some("#!/bin/sh\nprintf '\\033[2J'"), r"\u{1b}[2J");
}

#[test]
fn flooding_its_socket() {
    assert_survived(Some(&after_greeting("exec cat /dev/zero >&0")), "more than 64 MiB");
}

#[test]
fn flooding_its_output() {
    assert_survived(Some("#!/bin/sh\nyes | head -c 50000000\necho last words"), "last words");
}

#[test]
fn speaking_a_newer_version() {
    let newer = guides_helper().replace(r#""protocol": 1"#, r#""protocol": 2"#);
    assert_survived(Some(&newer), "version 2 of the protocol");
    let acme = Acme::installed();
    acme.write("acme-helper", &newer);
    let doctor = acme.doctor();
    let error = &backend(&doctor, "acme").unwrap()["helper_error"];
    assert_contains(error.as_str().unwrap(), "upgrade acctrace");
}
