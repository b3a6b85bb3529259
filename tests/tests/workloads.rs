//! Real frameworks on PoCL, in a container, started before acctrace and counted by bpftrace too.

use std::{collections::BTreeMap, fs, process::Command};

use acctrace_tests::{
    CommandExt as _, Container, Finished, Workshop, acctrace, assert_contains, frameworks_folder,
};
use nix::sys::signal::Signal;

const STEPS: usize = 20;

/// Returns the count of each kernel, and the program's own output.
fn trace_steps(program: &str, options: &[&str]) -> (BTreeMap<String, usize>, Finished) {
    let workshop = Workshop::default();
    let script = workshop.path(program);
    fs::copy(format!("{}/programs/{program}", env!("CARGO_MANIFEST_DIR")), &script).unwrap();
    let container = Container::start(&workshop);
    let mut python = container.command(frameworks_folder().join("bin/python"));
    let settings = [
        ("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"),
        ("DEV", "CL"),
        ("NO_COLOR", "1"),
        ("RANK", "3"),
    ];
    let mut target = python.arg(script).envs(settings).start();
    target.expect("ready");
    // tinygrad also has processes that only compile.
    let maps_of = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let pid = container
        .pids_of("python")
        .into_iter()
        .find(|pid| maps_of(pid).contains("libpocl-devices"))
        .unwrap();
    let maps = maps_of(&pid);
    let library = maps.split_whitespace().find(|word| word.contains("/libOpenCL")).unwrap();
    let counter = format!(
        "uprobe:/proc/{pid}/root{library}:clEnqueueNDRangeKernel /pid == {pid}/ {{ @launches = count(); }} \
         interval:ms:100 {{ printf(\"counting\\n\"); }}"
    );
    let mut bpftrace = Command::new("bpftrace").args(["-B", "line", "-e", &counter]).start();
    bpftrace.expect("counting");
    let mut tracer =
        acctrace(&["trace", "--json", "--container", &container.id[..12]]).args(options).start();
    tracer.expect_record("ready");
    for _ in 0..STEPS {
        target.send("");
        target.expect("stepped");
    }
    tracer.signal(Signal::SIGINT);
    let run = tracer.finish().with_status(0);
    bpftrace.signal(Signal::SIGINT);

    let launches = run.each("launch", "");
    assert_contains(&bpftrace.finish().stdout, &format!("@launches: {}\n", launches.len()));
    assert_eq!(run.each("runtime_load", "/late"), [true]);
    assert_eq!(run.each("runtime_load", "/container"), [&*container.id]);
    assert!(run.each("lost", "").is_empty() && !run.each("copy", "").is_empty());
    let mut counts = BTreeMap::new();
    for launch in launches {
        assert_eq!((&launch["pid"], &launch["rank"]), (&pid.into(), &3.into()));
        assert!(launch["container"] == container.id && launch["pod"] == container.pod);
        assert!(
            ["memory", "clCreateKernel"]
                .contains(&launch["name_source"].as_str().unwrap_or_default()),
            "{launch}"
        );
        *counts.entry(launch["kernel"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    (counts, target.finish().with_status(0))
}

#[test]
fn every_launch_of_a_pyopencl_program_is_counted_and_named() {
    let (counts, _) = trace_steps("opencl_loop.py", &[]);
    assert_eq!(counts, ["negate", "scale", "shift"].map(|name| (name.to_owned(), STEPS)).into());
}

#[test]
fn every_launch_of_a_tinygrad_training_loop_is_counted_and_named_as_tinygrad_names_it() {
    for options in [&[][..], &["--args", "--stacks"]] {
        let (counts, output) = trace_steps("training_loop.py", options);
        let mut own = BTreeMap::new();
        for line in output.stdout.lines().filter(|line| line.starts_with("*** CL")) {
            *own.entry(line.split_whitespace().nth(3).unwrap().to_owned()).or_default() += 1;
        }
        assert!(own.len() >= 5, "{}", output.stdout);
        assert_eq!(counts, own);
    }
}
