//! What a core has beyond the stop that it was saved from.

use acctrace_tests::assert_contains;

use super::subject::{Subject, assert_focus, opened};

pub(super) fn a_fault_is_shown_beside_the_hosts_core(subject: &Subject) {
    let (device, snapshot) = (subject.path("device.core"), subject.path("host"));
    let mut live = subject.at_launch("fault", "fault");
    let stop = live.run("continue");
    live.ok(&format!("device-core --small {}", device.display()));
    live.ok(&format!("snapshot --core {}", snapshot.display()));
    for host in [snapshot.with_extension("core"), snapshot] {
        for files in [[&*device, &*host], [&*host, &*device]] {
            let (mut prompt, opened) = opened(&files);
            assert_focus(&opened, [2, 0, 0], subject.blamed_thread());
            assert_eq!(opened["fault"]["description"], stop["description"]);
            subject.assert_blames_the_bad_store(&opened, &opened["fault"]["description"]);
            assert_contains(&prompt.text("thread apply 38 print id"), "= 165");
            assert_contains(&prompt.error("print out[0]"), "cannot read memory");
            assert_eq!(prompt.ok("info targets")["value"]["targets"][1]["current"], true);
            prompt.ok("target host");
            assert_contains(&prompt.text("bt"), "in main at ");
            assert_focus(&prompt.ok("target device")["value"], [2, 0, 0], subject.blamed_thread());
            prompt.finish().with_status(0);
        }
    }
}

pub(super) fn what_needs_a_process_is_refused(subject: &Subject) {
    let mut prompt = subject.at_line("matmul", "the store", "block 1,1 thread 3,5");
    for command in ["continue", "next", "stepi", "enter", "break product", "continue device"] {
        assert_contains(&prompt.error(command), "needs a live process");
    }
    assert_contains(&prompt.error("target host"), "give the host's core");
    assert_contains(&prompt.error("device-core"), "saved already");
    prompt.error("set var row = 1");
    assert_eq!(prompt.print("row"), "13");
    assert_eq!(prompt.ok("info targets")["value"]["targets"].as_array().unwrap().len(), 1);
    let kernel = prompt.ok("info kernels")["value"]["kernels"][0].clone();
    assert_eq!((&kernel["kernel"], &kernel["current"]), (&"matmul".into(), &true.into()));
    assert_contains(&prompt.error("focus block 2"), "no block 2,0,0; its last is 1,1,0");
    subject.finish(prompt);
}
