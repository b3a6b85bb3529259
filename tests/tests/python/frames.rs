//! The frames are the program's own and py-spy's, each in its place among the native ones.

use std::{fs, process::Command};

use acctrace_model::target::Target as _;
use acctrace_python::Python;
use acctrace_symbols::{Stack, native_stack};
use acctrace_tests::{
    CommandExt as _, Runtime, Workshop, assert_contains,
    pythons::{VERSIONS, folder},
};

use crate::{
    damage,
    subject::{ALL, DEBIAN, Subject, core_of, python, python_lines},
    view::View,
};

const EVAL_LOOP: &str = "_PyEval_EvalFrameDefault";

/// Each run of Python frames lies on an eval loop, and each eval loop has one.
fn assert_interleaved(stack: &Stack) {
    for [inner, outer] in
        stack.entries.array_windows().map(|pair| pair.each_ref().map(|it| &it.frame))
    {
        let is_loop = outer.function.as_ref().map(|name| name.starts_with(EVAL_LOOP));
        if inner.is_python() {
            assert_eq!(inner.address, outer.address);
        }
        // In a stripped file the loop's cold part has no name.
        if let Some(is_loop) = is_loop.filter(|_| !outer.is_python()) {
            assert_eq!(inner.is_python(), is_loop, "{inner} lies on {outer}");
        }
    }
}

fn functions(stack: &Stack, wanted: &[&str]) -> Vec<String> {
    let names = stack.entries.iter().filter_map(|entry| entry.frame.function.clone());
    names.filter(|name| wanted.contains(&name.as_str())).collect()
}

fn assert_as_reported(subject: &Subject) {
    let (core, python) = (&subject.core, Python::default());
    assert_eq!(subject.threads.len(), 10);
    for (name, (tid, expected)) in &subject.threads {
        let stack = python.stack(core, *tid, ALL).unwrap();
        assert_eq!(&python_lines(&stack), expected, "{name}");
        assert_eq!(stack.incomplete, None, "{name}");
        assert_interleaved(&stack);
        let native = stack.entries.iter().filter(|entry| !entry.frame.is_python());
        assert_eq!(native.count(), native_stack(core, *tid, ALL).unwrap().entries.len());
    }
    let tid = subject.threads["chain"].0;
    let order = ["park", "native_inner", "helper", "middle", "native_outer", "chain"];
    let whole = python.stack(core, tid, ALL).unwrap();
    assert_eq!(functions(&whole, &order), order);
    let shown = |stack: &Stack| -> Vec<_> {
        stack.entries.iter().map(|entry| (entry.frame.address, entry.frame.to_string())).collect()
    };
    for limit in (0..whole.entries.len()).step_by(5) {
        let part = python.stack(core, tid, limit).unwrap();
        assert_eq!(shown(&part), shown(&whole)[..limit]);
        assert!(part.incomplete.is_some_and(|reason| !reason.contains("Python")));
    }
}

fn assert_as_py_spy(subject: &Subject) {
    let (theirs, python) = (subject.py_spy(), Python::default());
    for (name, (tid, own)) in &subject.threads {
        let ours = python_lines(&python.stack(&subject.core, *tid, ALL).unwrap());
        let mut theirs = theirs[tid].clone();
        // py-spy alone lists frames that have not started.
        theirs.retain(|it| own.contains(it) || it.0 != "has_cells" && it.1 != "__init__");
        assert_eq!(ours, theirs, "{name}");
    }
}

/// With nothing but what `touch` read, the native stack ends at once and every Python frame stays.
fn assert_touch_suffices(subject: &Subject) {
    let (mut view, python) = (View::of(&subject.core), Python::default());
    subject.threads.values().for_each(|(tid, _)| python.touch(&view, *tid));
    view.only = Some(view.reads.take());
    for (tid, expected) in subject.threads.values() {
        for python in [&python, &Python::default()] {
            let stack = python.stack(&view, *tid, ALL).unwrap();
            assert_eq!(&python_lines(&stack), expected);
            assert_contains(&stack.incomplete.unwrap(), "place of some Python frames");
        }
    }
}

fn check(subject: Subject, py_spy_reads_it: bool) {
    assert_as_reported(&subject);
    assert_touch_suffices(&subject);
    damage::assert_survives(&subject);
    if py_spy_reads_it {
        assert_as_py_spy(&subject);
    }
}

macro_rules! versions {
    ($($name:ident: $python:expr, $py_spy_reads_it:literal;)*) => {$(
        #[test]
        fn $name() {
            check(Subject::parked($python.as_ref()), $py_spy_reads_it);
        }
    )*};
}

// py-spy finds no free-threaded 3.13, and has wrong lines for the threads of a free-threaded 3.14.
versions! {
    debians_stripped_python: DEBIAN, true;
    python_3_9: python("3.9"), true;
    python_3_10: python("3.10"), true;
    python_3_11: python("3.11"), true;
    python_3_12: python("3.12"), true;
    python_3_13: python("3.13"), true;
    python_3_13_free_threaded: python("3.13t"), false;
    python_3_14: python("3.14"), true;
    python_3_14_free_threaded: python("3.14t"), false;
    python_3_15: python("3.15"), true;
}

#[test]
fn a_stripped_libpython_under_any_name() {
    for (version, name) in [("3.9", "libpython3.9.so.1.0"), ("3.13", "libscripts.so")] {
        let workshop = Workshop::default();
        let soname = format!("libpython{version}.so.1.0");
        let (original, library) = (folder(version).join("lib").join(&soname), workshop.path(name));
        Command::new("strip").arg(original).arg("-o").arg(&library).run().with_status(0);
        if name != soname {
            std::os::unix::fs::symlink(name, workshop.path(&soname)).unwrap();
        }
        let flags = ["-fno-pie", "-no-pie", library.to_str().unwrap()];
        let mut program =
            Command::new(workshop.program_with("python/embedded", Runtime::None, &flags));
        let subject = Subject::start(program.env("PYTHONHOME", folder(version)), "parked.py");
        assert_as_reported(&subject);
    }
}

#[test]
fn sub_interpreters_run_on_the_thread_that_calls_them() {
    for version in VERSIONS {
        let subject = Subject::start(&mut Command::new(python(version)), "subinterpreter.py");
        let (order, python) = (["inside", "<module>", "outside"], Python::default());
        let [main, other] = &subject.core.threads()[..] else { panic!("not two threads") };
        let [main, other] =
            [main, other].map(|it| python.stack(&subject.core, it.tid, ALL).unwrap());
        assert_eq!(functions(&main, &order), ["<module>"], "{version}");
        assert_eq!(functions(&other, &order), order, "{version}");
        assert_interleaved(&other);
        assert_eq!(
            (main.incomplete, other.incomplete.is_some()),
            (None, version == "3.9"),
            "{version}"
        );
    }
}

#[test]
fn threads_are_matched_across_pid_namespaces_or_not_at_all() {
    let mut unshare = Command::new("unshare");
    let subject =
        Subject::start(unshare.args(["--pid", "--fork"]).arg(python("3.12")), "parked.py");
    let (python, mut view) = (Python::default(), View::of(&subject.core));
    let threads = subject.core.threads();
    assert_eq!(subject.threads["MainThread"].0, 1);
    for thread in &threads {
        let status = fs::read_to_string(format!("/proc/{}/status", thread.tid)).unwrap();
        let ids = status.lines().find(|line| line.starts_with("NSpid")).unwrap();
        let inner: u32 = ids.rsplit('\t').next().unwrap().parse().unwrap();
        let (_, expected) = subject.threads.values().find(|(tid, _)| *tid == inner).unwrap();
        assert_eq!(&python_lines(&python.stack(&view, thread.tid, ALL).unwrap()), expected);
    }
    view.has_registers = false;
    assert!(python.stack(&view, 1, ALL).is_err());
}

#[test]
fn a_thread_without_registers_is_found_by_its_id() {
    let subject = Subject::parked(&python("3.11"));
    let mut view = View::of(&subject.core);
    view.has_registers = false;
    for (tid, expected) in subject.threads.values() {
        let stack = Python::default().stack(&view, *tid, ALL).unwrap();
        assert_eq!(&python_lines(&stack), expected);
        assert_contains(&stack.incomplete.unwrap(), "is running");
    }
}

#[test]
fn a_process_without_python_is_not_read() {
    let (workshop, mut cat) = (Workshop::default(), Command::new("cat").start());
    cat.send("ready");
    cat.expect("ready");
    let core = core_of(cat.pid(), &workshop);
    let (view, python) = (View::of(&core), Python::default());
    python.touch(&view, cat.pid());
    assert!(view.reads.borrow().is_empty());
    let stack = python.stack(&view, cat.pid(), ALL).unwrap();
    assert_eq!((python_lines(&stack), stack.incomplete), (Vec::new(), None));
}
