//! The prompt and job control, in a real terminal.

use acctrace_tests::{Service, Terminal, assert_contains, binary, wait_until};

use crate::built;

const PROMPT: &str = "(acctrace)";

fn break_line(target: &str) -> String {
    format!("{} --break-on-launch matmul {target}; echo status $?", binary().display())
}

#[test]
fn the_prompt_completes_and_remembers() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let (terminal, line) =
        (Terminal::open(&workshop), break_line(&format!("-p {}", service.pid())));
    terminal.enter(&line);
    terminal.expect(PROMPT, 1);
    terminal.press(&["info lau", "Tab", "Enter"]);
    terminal.expect(PROMPT, 2);
    terminal.press(&["C-z", "Up", "Enter"]);
    terminal.expect(PROMPT, 3);
    terminal.expect("named by", 2);
    terminal.press(&["half typed", "C-c", "c", "Enter"]);
    terminal.expect("stopped at a launch", 2);
    terminal.expect(PROMPT, 4);
    terminal.press(&["Enter"]);
    terminal.expect("stopped at a launch", 3);
    terminal.expect(PROMPT, 5);
    terminal.press(&["C-c"]);
    terminal.expect("status 0", 1);

    terminal.enter(&line);
    terminal.expect(PROMPT, 6);
    terminal.press(&["Up", "Up", "Enter"]);
    terminal.expect(PROMPT, 7);
    terminal.expect("named by", 3);
    terminal.press(&["C-d"]);
    terminal.expect("status 0", 2);
    service.assert_unharmed();
}

#[test]
fn the_terminal_is_restored_when_the_time_runs_out_at_the_prompt() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let terminal = Terminal::open(&workshop);
    let line = break_line(&format!("--max-stop 2s -p {}", service.pid()));
    terminal.enter(&format!(r#"was=$(stty -g); {line}; [ "$was" = "$(stty -g)" ]; echo same $?"#));
    terminal.expect(PROMPT, 1);
    terminal.expect("same 0", 1);
    service.assert_unharmed();
}

#[test]
fn the_prompt_still_shows_answers_that_go_to_a_file() {
    let (workshop, steps) = built("steps");
    let (terminal, file) = (Terminal::open(&workshop), workshop.path("stops.jsonl"));
    terminal.enter(&break_line(&format!(
        "-ex bt --json -o {} -- {} matmul",
        file.display(),
        steps.display()
    )));
    terminal.expect(PROMPT, 1);
    terminal.expect("stopped at a launch of matmul", 1);
    terminal.expect(" in run at ", 1);
    assert_contains(&std::fs::read_to_string(file).unwrap(), r#"{"type":"result","command":"bt""#);
}

#[test]
fn closing_the_terminal_frees_the_target() {
    let (workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let terminal = Terminal::open(&workshop);
    terminal.enter(&break_line(&format!("--max-stop 0 -p {}", service.pid())));
    terminal.expect(PROMPT, 1);
    drop(terminal);
    wait_until("it is let go", || !service.is_traced());
    service.assert_unharmed();
}

#[test]
fn the_targets_shell_never_says_stopped() {
    let (workshop, program) = built("service");
    let terminal = Terminal::open(&workshop);
    terminal.enter(&format!("{} 2 < <(sleep 600) &", program.display()));
    terminal.expect("ready 0x", 1);
    terminal.enter(&break_line("--ex continue -p $!"));
    terminal.expect(PROMPT, 1);
    terminal.enter("quit");
    terminal.expect("status 0", 1);
    terminal.enter("jobs; kill %1");
    terminal.expect("Running", 1);
    assert!(!terminal.screen().contains("Stopped"));
}

#[test]
fn ctrl_c_at_the_prompt_lets_a_command_finish() {
    let (workshop, steps) = built("steps");
    let terminal = Terminal::open(&workshop);
    terminal.enter(&break_line(&format!("-- {} matmul :exit=3", steps.display())));
    terminal.expect(PROMPT, 1);
    terminal.press(&["C-c"]);
    terminal.expect("\nstatus 3", 1);
}

#[test]
fn after_the_time_limit_a_command_has_its_input_back() {
    let (workshop, steps) = built("steps");
    let terminal = Terminal::open(&workshop);
    terminal.enter(&break_line(&format!("--max-stop 2s -- {} matmul :wait", steps.display())));
    terminal.expect(PROMPT, 1);
    terminal.expect("detached (max stop)", 1);
    terminal.enter("");
    terminal.expect("\nstatus 0", 1);
}
