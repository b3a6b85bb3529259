//! Every command knows a plugin's runtime.

use std::process::Command;

use acctrace_tests::{CommandExt as _, acctrace, assert_contains, of_type, summary};
use serde_json::json;

use super::{Acme, RESULT, backend};

const LAUNCHES: [&str; 6] = [
    "acmeLaunch scale [2,3,5] [7,11,13] 17 19",
    "acmeLaunchConfigured shift [3,1,2] [4,5,6] 7 19",
    "acmeLaunchMany shift [3,1,2] null null null",
    "acmeLaunchMany shift [8,1,1] null null null",
    "acmeLaunchRange shift [4,3,1] [16,2,1] null null",
    "acmeLaunchItems reborn [4,1,1] [32,1,1] null null",
];

#[test]
fn launches_and_operations_are_traced_with_and_without_bpf() {
    let acme = Acme::installed();
    let program = acme.program();
    for forced in [None, Some(("ACCTRACE_NO_BPF", "1"))] {
        let mut trace =
            acme.acctrace(&["trace", "--json", "--args", "--with", "memory,copies,syncs"]);
        let traced = trace.envs(forced).launching(&program, &[]).run().with_status(0);
        assert_contains(&traced.stdout, RESULT);
        assert_contains(&traced.stderr, "uses acme (a mock)");
        assert_eq!(traced.stderr.contains("ptrace"), forced.is_some(), "{}", traced.stderr);
        let records = traced.records();
        let launches: Vec<_> = of_type(&records, "launch").into_iter().map(summary).collect();
        assert_eq!(launches, LAUNCHES);
        assert_eq!(traced.each("launch", "/backend"), ["acme"; 6]);
        let counts = traced.each("launch", "/args/1/value");
        assert_eq!([&counts[0], &counts[4]], [4, 3], "{}", traced.stdout);
        assert_eq!(traced.each("alloc", "/error"), [json!("ACME_OUT_OF_MEMORY"), json!(null)]);
        assert_eq!(traced.each("free", "/bytes"), [16]);
        assert_eq!(traced.each("copy", "/direction"), ["host_to_device", "device_to_host"]);
        assert_eq!(traced.each("sync", "/stream"), [19]);
    }
}

#[test]
fn a_running_process_is_listed_and_stopped_on_a_condition() {
    let acme = Acme::installed();
    let mut target = Command::new(acme.program()).arg("wait").start();
    target.expect("waiting");
    let listed = acme.acctrace(&["ps", "--json"]).run().with_status(0).records();
    let row = listed.iter().find(|row| row["pid"] == target.pid()).unwrap();
    assert_eq!(row["backend"], "acme");

    let mut session = acme.acctrace(&["--break-on-launch", "shift", "--json", "--batch"]);
    let mut session = session.args(["--if", "grid.x == 8"]).on(&target).start();
    session.expect_record("ready");
    target.send("");
    assert_eq!(summary(&session.expect_record("stop")["launch"]), LAUNCHES[3]);
    session.finish().with_status(0);
    assert_contains(&target.finish().with_status(0).stdout, RESULT);
}

#[test]
fn top_counts_its_launches() {
    let acme = Acme::installed();
    let shown = acme.acctrace(&["top", "--json"]).launching(&acme.program(), &[]).run();
    assert_contains(&shown.with_status(0).stdout, r#""backend":"acme""#);
}

#[test]
fn traces_and_snapshots_open_without_the_plugin() {
    let acme = Acme::installed();
    let (program, path) = (acme.program(), |name| acme.workshop.path(name).display().to_string());
    let (trace, snapshot) = (path("trace.jsonl"), path("stop.snapshot"));
    acme.acctrace(&["trace", "--json", "-o", &trace]).launching(&program, &[]).run().with_status(0);
    acme.batch(&[&format!("snapshot {snapshot}")]).launching(&program, &[]).run().with_status(0);

    let without = |arguments| acctrace(arguments).env("ACCTRACE_PLUGINS", "").run().with_status(0);
    let report = ["report", &trace];
    assert_contains(&without(&report).stdout, "reborn");
    let open = ["open", &snapshot, "--batch", "--ex", "info launch"];
    assert_contains(&without(&open).stdout, "acmeLaunch (acme)");
}

#[test]
fn doctor_computes_the_abilities() {
    let acme = Acme::installed();
    let bare = "format = 1\nname = 'bare'\nlibrary = 'libbare'\n[handles.kernel]\n\
                [[launch]]\nsymbols = 'go'\nhandle = 'arg0'";
    acme.write("bare.toml", bare);
    let doctor = acme.doctor();
    let fields = |name| {
        let found = backend(&doctor, name).unwrap();
        json!([found["mock"], found["traces"], found["device"], found["helper_error"]])
    };
    let traces = ["launches", "names", "arguments", "memory", "copies", "syncs", "results"];
    assert_eq!(fields("acme"), json!([true, traces, ["buffers"], null]));
    assert_eq!(fields("bare"), json!([false, ["launches"], null, null]));
    assert!(fields("cuda")[1].as_array().unwrap().contains(&json!("graphs")));
    assert!(fields("opencl")[2].is_array(), "{}", fields("opencl"));

    let text = acme.acctrace(&["doctor"]).run().with_status(0).stdout;
    assert_contains(&text, "acme     mock            a simulation, not hardware");
    assert_contains(&text, "limits          only memory that the host can address");
    assert_contains(&text, "fix: build tests/programs/device/acme_runtime.c");
}

#[test]
fn device_debug_sets_the_manifests_variables() {
    let acme = Acme::installed();
    let program = acme.program();
    let printed = |flags: &[&str], own: Option<&str>| {
        let mut session = acme.batch(&[]);
        session.args(flags).envs(own.map(|own| ("ACME_DEBUG", own)));
        session.launching(&program, &[]).run().with_status(0).stdout
    };
    assert_contains(&printed(&[], None), "ACME_DEBUG=\n");
    assert_contains(&printed(&["--device-debug"], Some("-w")), "ACME_DEBUG=-w -g\n");
    acme.write("acme.toml", &super::manifest().replace(r#"{ append = "-g" }"#, "'on'"));
    assert_contains(&printed(&["--device-debug"], None), "ACME_DEBUG=on\n");
    assert_contains(&printed(&["--device-debug"], Some("own")), "ACME_DEBUG=own\n");
}
