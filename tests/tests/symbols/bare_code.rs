//! Stacks through code that has no unwind information.

use acctrace_model::target::Target as _;
use acctrace_symbols::{Stack, native_stack};
use acctrace_tests::assert_contains;

use crate::{build::Program, oracle::crash};

fn stack_of(program: &Program, argument: &str) -> (String, Stack) {
    let (core, _) = crash(program, argument, &[], false);
    let stack = native_stack(&core, core.threads()[0].tid, 100).unwrap();
    let names = stack.entries.iter().map(|entry| entry.frame.function.as_deref().unwrap_or("?"));
    (Vec::from_iter(names).join(" "), stack)
}

fn has_guess(stack: &Stack) -> bool {
    stack.entries.iter().filter_map(|entry| entry.activation).any(|each| each.is_guess)
}

#[test]
fn certain_callers_are_found_without_a_warning() {
    let program = Program::build("gcc -g", &["bare.c"]);
    for (argument, start) in [
        ("null", "? calls main "),
        ("entry", "at_entry calls main "),
        ("signal", "handler <signal handler called> syscall raises calls main "),
    ] {
        let (names, stack) = stack_of(&program, argument);
        assert!(names.starts_with(start) && names.ends_with(" _start"), "{names}");
        assert!(!has_guess(&stack) && stack.incomplete.is_none(), "{stack:?}");
    }
}

#[test]
fn a_frame_pointer_is_followed_as_a_guess_and_nothing_is_made_up_without_one() {
    let program = Program::build("gcc -g", &["bare.c"]);
    let (names, stack) = stack_of(&program, "framed");
    assert!(names.starts_with("? calls main ") && has_guess(&stack), "{names}");
    assert_contains(&stack.incomplete.unwrap(), "its caller is a guess");

    let (names, stack) = stack_of(&program, "unframed");
    assert_eq!(names, "?");
    assert!(stack.incomplete.unwrap().ends_with("has no unwind information"));
}

#[test]
fn a_program_without_a_table_of_sections_is_unwound() {
    let program = Program::build("gcc -O2 -g", crate::build::C);
    let (_, answers) = crash(&program, "", &[], false);
    let mut bytes = std::fs::read(&program.path).unwrap();
    bytes[0x28..0x30].fill(0);
    bytes[0x3c..0x40].fill(0);
    std::fs::write(&program.path, bytes).unwrap();
    let path = program.workshop.path("core");
    let core = acctrace_saved::Core::open(&path, &Default::default(), &Default::default()).unwrap();
    for (tid, frames) in answers["stacks"].as_object().unwrap() {
        let (ours, error) = acctrace_symbols::activations(&core, tid.parse().unwrap(), 99).unwrap();
        let calls = (frames.as_array().unwrap().iter())
            .filter(|frame| frame["kind"] == "call" || frame["kind"] == "signal");
        let expected = Vec::from_iter(calls.map(|frame| frame["address"].as_u64().unwrap()));
        assert_eq!((Vec::from_iter(ours.iter().map(|at| at.at.address)), error), (expected, None));
    }
}
