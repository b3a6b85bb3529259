//! Where the answer cannot be known, a dry run says why.

use std::process::Command;

use acctrace_dry_run::{DryRun, DryRunError, DryRunError::*};
use acctrace_symbols::Process;
use acctrace_tests::{Runtime, Workshop};

use crate::comparison::Waiting;

fn start() -> Waiting {
    // The program's file is gone by the time it is looked at.
    let workshop = Workshop::default();
    Waiting::start(&mut Command::new(workshop.program("dry_run/refusals", Runtime::None)))
}

impl Waiting {
    fn call(&self, label: &str, arguments: &[u64]) -> Result<u64, DryRunError> {
        self.dry_run().call(self.function(label), arguments)
    }
}

#[test]
fn what_would_crash_is_a_fault() {
    let waiting = start();
    for (label, arguments) in [
        ("load", [0, 0]),
        ("load", [u64::MAX - 3, 0]),
        ("write_constant", [0, 0]),
        ("divide", [1, 0]),
        ("divide", [1 << 63, u64::MAX]),
        ("misaligned", [0, 0]),
    ] {
        let error = waiting.call(label, &arguments).unwrap_err();
        assert!(error.is_fault() && !error.may_pass(), "{label} {error}");
    }
    assert_eq!(waiting.dry_run().call(0, &[]), Err(BadAddress(0)));
}

#[test]
fn what_cannot_be_known_is_not_guessed() {
    let mut waiting = start();
    for (label, message) in [
        ("read_device", "uses the memory of a device"),
        ("print", "makes system call 1"),
        ("identify", "uses the instruction cpuid"),
        ("undefined_flag", "depends on a value that is not defined"),
        ("undefined_register", "depends on a value that is not defined"),
        ("undefined_memory", "depends on a value that is not defined"),
        ("forever", "takes too many steps"),
        ("recurse", "uses too much memory"),
    ] {
        let error = waiting.call(label, &[1]).unwrap_err();
        assert!(error.to_string().starts_with(message) && !error.is_fault(), "{label} {error}");
    }
    assert!(!waiting.running.finish().with_status(0).stdout.contains("printed"));
}

#[test]
fn only_a_lock_of_another_thread_is_in_the_way() {
    let waiting = start();
    assert_eq!(waiting.call("lock", &[0]), Ok(0));
    assert_eq!(waiting.call("read_lock", &[]), Ok(0));
    for label in ["lock", "write_lock", "spin"] {
        assert_eq!(waiting.call(label, &[1]), Err(Locked), "{label}");
    }
    assert!(Locked.may_pass());
}

#[test]
fn each_thread_has_its_own_storage() {
    let waiting = start();
    let pid = waiting.running.pid();
    let threads = Process(pid).threads().unwrap();
    assert_eq!(threads.len(), 2);
    for tid in threads {
        let number =
            DryRun::new(Process(tid), &waiting.space).call(waiting.function("which_thread"), &[]);
        assert_eq!(number, Ok(if tid == pid { 1 } else { 2 }));
    }
}

#[test]
fn a_breakpoint_is_not_seen() {
    assert_eq!(start().call("has_breakpoint", &[]), Ok(42));
}

#[test]
fn writes_last_as_long_as_the_dry_run() {
    let waiting = start();
    let (mut run, count) = (waiting.dry_run(), waiting.function("count"));
    assert_eq!([run.call(count, &[]), run.call(count, &[])], [Ok(1), Ok(2)]);
    assert_eq!(waiting.call("count", &[]), Ok(1));

    let scratch = run.scratch(5000);
    run.write(scratch + 4094, b"abc").unwrap();
    assert_eq!(run.call(waiting.function("load"), &[scratch + 4094]), Ok(0x636261));
    assert_eq!((run.word(scratch), run.string(scratch + 4094, 2)), (Ok(0), Ok(b"ab".into())));
    assert_eq!(run.string(scratch + 4094, 100), Ok(b"abc".into()));
}

#[test]
fn the_process_may_change_and_exit_meanwhile() {
    let mut waiting = start();
    let (load, flag) = (waiting.function("load"), waiting.function("was_made_for_real"));
    let process = Process(waiting.running.pid());
    let mut run = DryRun::new(process, &waiting.space);
    assert_eq!(run.call(flag, &[]), Ok(0));

    waiting.running.send("");
    let mapped = waiting.running.expect("mapped")["mapped ".len()..].parse().unwrap();
    assert_eq!(run.call(flag, &[]), Err(Changed));
    assert_eq!(waiting.call("was_made_for_real", &[]), Ok(1));
    assert_eq!(waiting.call("load", &[mapped]), Ok(7));

    waiting.running.finish().with_status(0);
    assert_eq!(DryRun::new(process, &waiting.space).call(load, &[mapped]), Err(ProcessGone));
}
