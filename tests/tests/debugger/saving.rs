//! `snapshot` and `open`.

use std::{fs, os::unix::fs::PermissionsExt as _, path::Path, process::Command};

use acctrace_tests::{CommandExt as _, Finished, Service, acctrace, assert_contains, batch};

use crate::{Prompt, built};

fn open(file: &Path, commands: &[&str]) -> Finished {
    acctrace(&["open", "--json", "--batch"])
        .arg(file)
        .args(commands.iter().flat_map(|each| ["--ex", each]))
        .run()
}

#[test]
fn a_snapshot_and_a_core_answer_as_the_stop_did() {
    let (workshop, program) = built("service", &["-O0"]);
    let service = Service::start(&program, &["3"]);
    let mut prompt =
        Prompt::at_first_stop(acctrace(&["--break-on-launch", "matmul", "--json"]).on(&service));
    let file = workshop.path("my stop");
    prompt.ok(&format!("snapshot --core {}", file.display()));
    let commands =
        ["info launch", "thread apply all bt", "info registers", "up", "info args", "list"];
    let live = commands.map(|command| prompt.ok(command)["text"].take());
    prompt.finish().with_status(0);
    service.assert_unharmed();

    for file in [file, workshop.path("my stop.core")] {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(open(&file, &commands).with_status(0).each("result", "/text"), live);
        let refused =
            open(&file, &["continue", "next", "break main", "set var done = 1"]).with_status(1);
        assert_eq!(refused.each("result", "/ok"), [false; 4]);
    }
    let gdb = Command::new("gdb")
        .args(["-nx", "-batch", "-ex", "bt"])
        .arg(program)
        .arg(workshop.path("my stop.core"))
        .run();
    assert_contains(&gdb.stdout, "in multiply (kernel=0x");
}

#[test]
fn a_script_saves_the_launch_and_the_command_saves_any_moment() {
    let (workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["2"]);
    let folder = workshop.path("out");
    fs::create_dir(&folder).unwrap();
    batch("matmul", &["snapshot", "continue", "snapshot"])
        .current_dir(&folder)
        .on(&service)
        .run()
        .with_status(0);
    let saved = acctrace(&["snapshot", &service.pid().to_string()])
        .current_dir(&folder)
        .run()
        .with_status(0);
    assert_contains(&saved.stdout, "Saved 4 threads to acctrace-");
    service.assert_unharmed();

    fs::remove_file(program).unwrap();
    let runs = fs::read_dir(folder)
        .unwrap()
        .map(|entry| open(&entry.unwrap().path(), &["thread apply all bt"]).with_status(0));
    let launches = runs.map(|run| {
        assert_contains(
            run.each("result", "/text")[0].as_str().unwrap(),
            "in serve_activations at ",
        );
        run.each("opened", "/launch/kernel")[0] == "matmul"
    });
    let mut launches: Vec<_> = launches.collect();
    launches.sort();
    assert_eq!(launches, [false, true, true]);
}

#[test]
fn a_full_disk_gives_an_error_and_a_running_target() {
    let (workshop, program) = built("service", &[]);
    let service = Service::start(&program, &["40"]);
    let folder = workshop.path("small");
    fs::create_dir(&folder).unwrap();
    let script = r#"mount -t tmpfs -o size=8k none "$1" && cd "$1" && echo old > kept &&
        { "$2" snapshot "$3" --core -o kept; status=$?; ls -A; cat kept; exit $status; }"#;
    let mut shell = Command::new("unshare");
    shell.args(["--mount", "sh", "-c", script, "sh"]).arg(folder).arg(acctrace_tests::binary());
    let run = shell.arg(service.pid().to_string()).run().with_status(1);
    assert_eq!(run.stdout, "kept\nold\n");
    assert_contains(&run.stderr, "room");
    service.assert_unharmed();
}

#[test]
fn other_files_are_refused() {
    let (workshop, program) = built("service", &[]);
    fs::write(workshop.path("empty"), "").unwrap();
    for file in [program, workshop.path("empty"), workshop.path("missing"), workshop.path("")] {
        assert_contains(&open(&file, &["bt"]).with_status(1).stderr, "acctrace: error: ");
    }
}
