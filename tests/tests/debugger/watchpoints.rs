//! Watchpoints.

use acctrace_tests::{Service, assert_contains};
use serde_json::json;

use crate::{Prompt, counted, events, line_of};

#[test]
fn a_write_by_a_thread_that_starts_later_is_seen() {
    let (_workshop, program) = counted();
    let mut prompt = Prompt::launching(&program, &["3", "200", "f"]);
    prompt.ok("watch watched if watched % 50 == 0");
    for value in [50, 100] {
        let stop = prompt.run("continue");
        assert_eq!(
            (&stop["old_value"], &stop["new_value"]),
            (&json!((value - 1).to_string()), &json!(value.to_string()))
        );
        assert_ne!(stop["tid"], stop["pid"]);
    }
    assert_contains(&prompt.run_out(), "finished");
}

#[test]
fn a_local_is_watched_until_its_frame_returns() {
    let (_workshop, program) = events();
    let mut prompt = Prompt::launching(&program, &["local"]);
    prompt.ok(&format!("break events.cpp:{}", line_of("events.cpp", "the first change")));
    prompt.run("continue");
    prompt.ok("watch local");
    assert_eq!(prompt.run("continue")["new_value"], "5");
    assert_eq!(prompt.run("continue")["new_value"], "10");
    let stop = prompt.run("continue");
    assert_eq!(
        (&stop["cause"], &stop["frame"]["function"]),
        (&json!("out_of_scope"), &json!("main"))
    );
    assert_contains(&prompt.run_out(), "local 10");
}

#[test]
fn reads_count_with_awatch_and_the_registers_are_limited() {
    let (_workshop, program) = counted();
    let service = Service::start(&program, &["2", "0"]);
    let mut prompt = Prompt::attached(&service, &[]);
    assert_contains(&prompt.error("watch progress"), "cannot cover these 2048 bytes");
    assert_contains(&prompt.error("watch 1 + 2"), "not in memory");
    prompt.ok("awatch table");
    assert_contains(&prompt.error("watch watched"), "debug registers are taken");
    let stop = prompt.run("continue");
    assert_eq!((&stop["old_value"], &stop["new_value"]), (&json!(null), &json!("{3, 5, 7, 11}")));
    prompt.finish().with_status(0);
    service.assert_unharmed();
}
