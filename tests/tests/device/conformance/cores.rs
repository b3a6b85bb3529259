//! What a core has beyond the stop that it was saved from.

use std::path::{Path, PathBuf};

use acctrace_tests::{Prompt, assert_contains};

use super::subject::{Subject, assert_focus};

/// Each set is a device's core with a host's.
fn save(subject: &Subject, live: &mut Prompt) -> Vec<Vec<PathBuf>> {
    if let Some(gpu) = subject.amd_gpu() {
        let cores = gpu.cores("fault", None);
        let (device, host) = (cores.gpu, cores.host);
        return vec![vec![cores.joined], vec![device.clone(), host.clone()], vec![host, device]];
    }
    let (device, snapshot) = (subject.path("device.core"), subject.path("host"));
    live.ok(&format!("device-core --small {}", device.display()));
    live.ok(&format!("snapshot --core {}", snapshot.display()));
    let both_orders =
        |host: PathBuf| [vec![device.clone(), host.clone()], vec![host, device.clone()]];
    [snapshot.with_extension("core"), snapshot].map(both_orders).concat()
}

pub(super) fn a_fault_is_shown_beside_the_hosts_core(subject: &Subject) {
    let mut live = subject.at_launch("fault", "fault");
    let stop = live.run("continue");
    for files in save(subject, &mut live) {
        let (mut prompt, opened) =
            subject.opened(&Vec::<&Path>::from_iter(files.iter().map(|it| &**it)));
        assert_focus(&opened, [2, 0, 0], subject.blamed_thread());
        assert_eq!(opened["fault"]["description"], stop["description"]);
        subject.assert_blames_the_bad_store(&opened, &opened["fault"]["description"]);
        assert_contains(&prompt.text("thread apply 38 print id"), "= 165");
        match subject.amd_gpu() {
            Some(_) => assert_eq!(prompt.print("out[165]"), "166"),
            None => assert_contains(&prompt.error("print out[0]"), "cannot read memory"),
        }
        assert_eq!(prompt.ok("info targets")["value"]["targets"][1]["current"], true);
        prompt.ok("target host");
        assert_contains(&prompt.text("thread apply all bt"), "in main at ");
        assert_focus(&prompt.ok("target device")["value"], [2, 0, 0], subject.blamed_thread());
        prompt.finish().with_status(0);
    }
}

pub(super) fn what_needs_a_process_is_refused(subject: &Subject) {
    let mut prompt = subject.at_line("matmul", "the store", "block 1,1 thread 3,5");
    for command in ["continue", "next", "stepi", "enter", "break product", "continue device"] {
        assert_contains(&prompt.error(command), "needs a live process");
    }
    // AMD's cores are of no use without the host's.
    let has_host = subject.amd_gpu().is_some();
    if !has_host {
        assert_contains(&prompt.error("target host"), "give the host's core");
    }
    assert_contains(&prompt.error("device-core"), "saved already");
    prompt.error("set var row = 1");
    assert_eq!(prompt.print("row"), "13");
    let targets = prompt.ok("info targets")["value"]["targets"].as_array().unwrap().len();
    assert_eq!(targets, 1 + usize::from(has_host));
    let kernel = prompt.ok("info kernels")["value"]["kernels"][0].clone();
    assert_eq!((&kernel["kernel"], &kernel["current"]), (&"matmul".into(), &true.into()));
    assert_contains(&prompt.error("focus block 2"), "no block 2,0,0; its last is 1,1,0");
    subject.finish(prompt);
}
