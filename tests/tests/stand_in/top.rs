//! `acctrace top`, in a pipe and in a real terminal.

use std::{fs, process::Command};

use acctrace_tests::{
    CommandExt as _, Service, Terminal, Workshop, acctrace, assert_contains, binary, of_type,
    wait_until,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::built;

/// Only on the ordinary screen, which the live view hides.
const BEHIND: &str = "shell>";
const LIVE: &str = "q quit";

/// Starts the live view from a shell that does not mend the terminal's settings afterwards.
fn open_top(workshop: &Workshop, variables: &str, arguments: &str) -> Terminal {
    let (terminal, script) = (Terminal::open(workshop), workshop.path("top.sh"));
    let lines = format!(
        r#"trap : INT; was=$(stty -g)
        sh -c 'echo $$ >{0}/pid; exec env -u NO_COLOR LC_ALL=C.UTF-8 TMPDIR={0} {variables} {1} top --interval 100ms {arguments}'
        status=$?; [ "$was" = "$(stty -g)" ] && echo "restored with status $status""#,
        workshop.path("").display(),
        binary().display(),
    );
    fs::write(&script, lines).unwrap();
    terminal.enter(&format!("sh {}", script.display()));
    terminal
}

fn top_pid(workshop: &Workshop) -> Pid {
    Pid::from_raw(fs::read_to_string(workshop.path("pid")).unwrap().trim().parse().unwrap())
}

fn kept_outputs(workshop: &Workshop) -> Vec<String> {
    let paths = fs::read_dir(workshop.path("")).unwrap().map(|entry| entry.unwrap().path());
    let logs = paths.filter(|path| path.extension().is_some_and(|ending| ending == "log"));
    logs.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn expect_order(terminal: &Terminal, first: &str, second: &str) {
    wait_until(&format!("{first} is above {second}"), || {
        terminal.screen().split_once(first).is_some_and(|(_, below)| below.contains(second))
    });
}

#[test]
fn the_last_record_has_every_launch_under_its_whole_name() {
    let (_workshop, steps) = built("steps");
    let long = "k".repeat(500);
    let run = acctrace(&["top", "--json", "--sort", "count"])
        .launching(&steps, &["relu", &long, ":again=999", "relu", ":exit=3"])
        .run()
        .with_status(3);
    let records = run.records();
    assert_eq!(records[0]["type"], "header");
    assert!(of_type(&records, "launch").is_empty());
    let last = of_type(&records, "top").pop().unwrap();
    let rows = last["kernels"].as_array().unwrap().iter();
    let rows: Vec<_> = rows.map(|row| json!([row["kernel"], row["count"], row["grid"]])).collect();
    assert_eq!(rows, [json!([long, 1000, [2, 3, 5]]), json!(["relu", 2, [2, 3, 5]])]);
    assert_eq!((&last["count"], &last["lost"]), (&json!(1002), &json!(0)));
    assert_eq!(last["processes"][0]["process"], "steps");
}

#[test]
fn a_pipe_gets_plain_tables_of_the_chosen_kernels_until_it_closes() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let pipeline = format!(
        "set -o pipefail; {} top --interval 100ms --kernel relu -p {} | sed '/ relu$/q'",
        binary().display(),
        service.pid()
    );
    let run = Command::new("bash").args(["-c", &pipeline]).run().with_status(0);
    assert_contains(&run.stdout, "2x3x5 / 7");
    assert!(!run.stdout.contains("matmul") && !run.stdout.contains('\x1b'), "{}", run.stdout);
    assert!(!run.stderr.contains("error"), "{}", run.stderr);
    service.assert_unharmed();
}

#[test]
fn a_duration_ends_with_a_record_and_an_interval_has_limits() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let options = ["top", "--json", "--duration", "200ms", "--interval"];
    let run = acctrace(&options).arg("1h").on(&service).run().with_status(0);
    assert_eq!(run.each("top", "/processes/0/pid"), [service.pid()]);
    let refused = acctrace(&options).arg("0s").on(&service).run().with_status(2);
    assert_contains(&refused.stderr, "from 50ms to 24h");
    service.assert_unharmed();
}

#[test]
fn keys_and_resizing_change_the_view() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["4"]);
    let terminal = open_top(&workshop, "", &format!("-p {}", service.pid()));
    terminal.expect("▇", 1);
    assert_contains(&terminal.styled_screen(), "\x1b[38;5;");
    terminal.press(&["n"]);
    terminal.expect("KERNEL▲", 1);
    expect_order(&terminal, "matmul", "relu");
    terminal.press(&["R"]);
    expect_order(&terminal, "relu", "matmul");
    terminal.press(&["Down", "Enter", "Space"]);
    terminal.expect("PAUSED", 1);
    expect_order(&terminal, "details", "matmul");
    terminal.expect("grid 2x3x5  block 7x1x1", 1);
    terminal.press(&["Escape", "Tab"]);
    terminal.expect("RUNTIME", 1);
    terminal.resize(24, 4);
    wait_until("columns give way", || {
        let screen = terminal.screen();
        screen.contains("service") && !screen.contains("RUNTIME")
    });
    terminal.resize(100, 30);
    terminal.expect("RUNTIME", 1);
    terminal.press(&["q"]);
    terminal.expect("restored with status 0", 1);
    terminal.expect("relu", 1);
    service.assert_unharmed();
}

#[test]
fn the_view_is_plain_where_the_environment_asks() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let terminal = open_top(&workshop, "NO_COLOR=1 LC_ALL=C", &format!("-p {}", service.pid()));
    terminal.expect("#", 1);
    let screen = terminal.styled_screen();
    assert!(screen.is_ascii() && !screen.contains("[38;"), "{screen}");
}

#[test]
fn signals_restore_the_terminal() {
    let (_workshop, program) = built("service");
    let mut service = Service::start(&program, &["1"]);
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGHUP)] {
        let workshop = Workshop::default();
        let terminal = open_top(&workshop, "", &format!("-p {}", service.pid()));
        terminal.expect("matmul", 1);
        assert!(!terminal.screen().contains(BEHIND));
        match signal {
            Some(signal) => kill(top_pid(&workshop), signal).unwrap(),
            None => terminal.press(&["C-c"]),
        }
        terminal.expect("restored with status 0", 1);
        terminal.expect(BEHIND, 2);
        service.assert_running();
    }
}

#[test]
fn closing_the_terminal_ends_the_view() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let terminal = open_top(&workshop, "", &format!("-p {}", service.pid()));
    terminal.expect("matmul", 1);
    drop(terminal);
    let program = format!("/proc/{}/exe", top_pid(&workshop));
    wait_until("it has ended", || fs::read_link(&program).is_err());
    service.assert_unharmed();
}

#[test]
fn only_a_foreground_job_has_the_screen() {
    let (workshop, program) = built("service");
    let mut service = Service::start(&program, &["1"]);
    let terminal = Terminal::open(&workshop);
    terminal.enter(&format!("{} top --interval 100ms -p {}", binary().display(), service.pid()));
    terminal.expect("matmul", 1);
    terminal.press(&["C-z"]);
    terminal.expect("Stopped", 1);
    terminal.expect(BEHIND, 2);
    service.assert_running();
    terminal.enter("bg; sleep 0.3; echo still $((6 * 7))");
    terminal.expect("still 42", 1);
    assert!(!terminal.screen().contains(LIVE));
    terminal.enter("fg");
    terminal.expect(LIVE, 1);
    terminal.press(&["q"]);
    terminal.expect("still 42", 1);
    service.assert_unharmed();
}

#[test]
fn a_commands_output_waits_for_the_view_to_close() {
    let (workshop, steps) = built("steps");
    let (script, go) = (workshop.path("job.sh"), workshop.path("go"));
    let job = format!(
        "echo early >&2; {} relu :wait; until [ -e {} ]; do sleep 0.05; done; echo late; exit 3",
        steps.display(),
        go.display()
    );
    fs::write(&script, job).unwrap();
    let terminal = open_top(&workshop, "", &format!("-- sh {}", script.display()));
    terminal.expect("output: finished", 1);
    assert!(!terminal.screen().contains("early"));
    terminal.press(&["q"]);
    terminal.expect("early\nready\nfinished\n", 1);
    fs::write(go, "").unwrap();
    terminal.expect("\nlate\nrestored with status 3", 1);
    assert_eq!(kept_outputs(&workshop), [""; 0]);
}

#[test]
fn a_command_can_still_write_when_top_has_gone() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let workshop = Workshop::default();
        let script = workshop.path("job.sh");
        fs::write(
            &script,
            "trap '' HUP; while [ -e /proc/$PPID/exe ]; do sleep 0.05; done; echo alive",
        )
        .unwrap();
        let terminal = open_top(&workshop, "", &format!("-- sh {}", script.display()));
        terminal.expect(LIVE, 1);
        kill(top_pid(&workshop), signal).unwrap();
        wait_until("the command has written", || {
            kept_outputs(&workshop).concat().contains("alive")
        });
    }
}
