//! Device memory while the launch is held.

use std::process::Command;

use acctrace_tests::{CommandExt as _, assert_contains};

use super::subject::{Kind, Subject, left, number};

/// The first argument, how many elements it has, and the value of each.
fn input(subject: &Subject) -> (&'static str, u64, fn(u64) -> f64) {
    match subject.is_plain() {
        true => ("((float *)arg0)", 1000, |index| index as f64 + 24.0),
        false => ("a", 256, left),
    }
}

pub(super) fn an_input_is_read_at_the_launch(subject: &Subject) {
    let (mut prompt, (a, count, element)) = (subject.at_launch("matmul", "matmul"), input(subject));
    for target in ["host", "device"] {
        assert_eq!(prompt.ok(&format!("target {target}"))["value"]["target"], target);
        assert_eq!(number(&mut prompt, &format!("{a}[5]")), element(5));
        let three = format!("{{{}, {}, {}}}", element(2), element(3), element(4));
        assert_eq!(prompt.print(&format!("{a}[2]@3")), three);
    }
    prompt.error(&format!("print {a}[{count}]"));
    let stats = prompt.ok(&format!("stats {a}"))["value"].clone();
    assert_eq!(stats["count"], count, "{stats}");
    assert_eq!(stats["mean"].as_f64(), Some((element(0) + element(count - 1)) / 2.0), "{stats}");
    let file = subject.path("a.npy");
    prompt.ok(&format!("dump {a} {}", file.display()));
    let script = "import numpy, sys; a = numpy.load(sys.argv[1]); print(a.dtype, a.size, a[-1])";
    let loaded = Command::new("/usr/bin/python3").args(["-c", script]).arg(file).run().stdout;
    assert_eq!(loaded.trim(), format!("float32 {count} {:?}", element(count - 1)));
    prompt.run_out();
}

pub(super) fn kernels_are_refused_and_the_arguments_stay(subject: &Subject) {
    let mut prompt = subject.at_launch("matmul", "matmul");
    let lack = if subject.kind == Kind::PlainCuda { "debugger" } else { "librocm-dbgapi" };
    for command in ["enter", "info kernels", "info lanes", "focus block 0", "continue device"] {
        assert_contains(&prompt.error(command), lack);
    }
    assert_contains(&prompt.text("target device"), "only the launch's arguments");
    assert_contains(&prompt.text("info args"), "arg0 = ");
    assert_contains(&prompt.error("break matmul"), lack);
    prompt.ok("target host");
    assert_contains(&prompt.text("bt"), "in main at ");
    prompt.run_out();
}

#[test]
fn a_new_program_gets_a_new_helper() {
    let subject = Subject::new(Kind::Pocl);
    // With --device-debug the process would be followed, and its exec reported.
    let mut prompt = subject.at_launch_with(&[], "matmul", "exec");
    assert_eq!(number(&mut prompt, "a[5]"), left(5));
    assert_eq!(prompt.run("continue")["cause"], "launch");
    assert_eq!(number(&mut prompt, "a[7]"), left(7));
    prompt.run_out();
}
