//! The interpreter against the real processor.

use std::process::Command;

use acctrace_tests::{Runtime, Workshop};

use crate::comparison::Waiting;

fn assert_agrees_and_changes_nothing(program: &str, flags: &[&str]) {
    let workshop = Workshop::default();
    let mut command = Command::new(workshop.program_with(program, Runtime::None, flags));
    // The kernel would otherwise write to the process whenever it moves to another processor.
    let waiting = Waiting::start(command.env("GLIBC_TUNABLES", "glibc.pthread.rseq=0"));
    let before = waiting.memory();
    let predicted = waiting.predict();
    assert!(waiting.memory() == before);
    waiting.confirm(&predicted);
}

#[test]
fn each_instruction_gives_the_same_registers_flags_and_memory() {
    assert_agrees_and_changes_nothing("dry_run/instructions", &["-O1", "-mno-red-zone"]);
}

#[test]
fn compiled_code_gives_the_same_however_it_was_built() {
    for flags in [
        &["-O0", "-Wl,-z,lazy"][..],
        &["-O1", "-fstack-protector-all", "-fno-pie", "-no-pie", "-Wl,-z,lazy"],
        &["-O2", "-fcf-protection", "-D_FORTIFY_SOURCE=2", "-Wl,-z,lazy,-z,ibtplt"],
        &["-O3", "-fstack-protector-strong"],
        &["-Os", "-fno-plt", "-fPIC"],
    ] {
        assert_agrees_and_changes_nothing("dry_run/compiled", flags);
    }
}
