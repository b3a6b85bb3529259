//! Captures and the snapshots made of them, beside the live process.

use std::fs;

use acctrace_model::target::{Target as _, TargetError};
use acctrace_saved::{Capture, OpenOptions, write_snapshot};
use acctrace_symbols::{Machine, ModuleCache};
use acctrace_tests::{Runtime, assert_contains, line_of};

use crate::scene::{
    CACHE, LANES, Scene, assert_calls, functions, open_whole, try_open, view, word_at, ymm7,
};

/// All that variables are found by, and the words of each small frame.
fn activations(machine: &dyn Machine, tid: u32) -> Vec<String> {
    let describe = |entry: acctrace_symbols::StackEntry| {
        let words = entry.activation.filter(|it| !it.is_signal_frame).and_then(|it| {
            let frame = Some(it.registers.0[7]?..it.cfa?).filter(|it| it.end - it.start < 999)?;
            Some(frame.step_by(8).map(|at| word_at(machine, at).ok()).collect::<Vec<_>>())
        });
        format!("{entry:?} {words:?}")
    };
    let entries = machine.stack(tid, 30).unwrap().entries;
    entries.into_iter().map(describe).collect()
}

#[test]
fn every_kind_of_stack_unwinds_after_the_process_has_exited() {
    let mut scene = Scene::new();
    let (held, about, tids) = (scene.hold(), scene.about(), scene.tids());
    let [plain, heap, array, fiber, deep] =
        ["plain", "heap-handler", "array-handler", "fiber", "deep"].map(|name| scene.tid(name));
    // A cache of its own, so that no file is open yet.
    let capture = Capture::take(&held, &tids, &ModuleCache::default()).unwrap();
    let live = view(&held);
    let live_activations: Vec<_> = tids.iter().map(|tid| activations(&held, *tid)).collect();
    drop(held);
    scene.assert_unharmed();

    let written = write_snapshot(&capture, &about, scene.destination("snapshot")).unwrap();
    assert_eq!((written.threads, written.bytes), (7, fs::metadata(&written.path).unwrap().len()));
    let opened = open_whole(&written.path);
    assert_eq!(format!("{:?}", opened.about), format!("{about:?}"));
    for machine in [&capture, &*opened.machine] {
        assert_eq!(view(machine), live);
        for (tid, expected) in tids.iter().zip(&live_activations) {
            assert_eq!(&activations(machine, *tid), expected);
        }
        assert_calls(machine, plain, &["park", "inlined_step", "plain"]);
        assert_calls(machine, heap, &["handler", "interrupted", "heap_handler"]);
        assert_calls(machine, array, &["handler", "interrupted", "array_handler"]);
        assert_calls(machine, fiber, &["park", "in_fiber"]);
        assert_calls(machine, deep, &["deep"; 101]);
        assert_eq!(scene.text(machine, "constant").unwrap(), "constant text");
        assert_eq!(word_at(machine, scene.addresses["counter"]).unwrap(), 42);
        assert!(matches!(scene.text(machine, "heap"), Err(TargetError::NotSaved(_))));
        assert!(matches!(word_at(machine, 16), Err(TargetError::Memory(16))));
        // The loader changed libc's read-only data, so the file must not stand in for it.
        let is_libcs = |it: &&acctrace_symbols::Mapping| it.path.ends_with("libc.so.6");
        let relocated = machine.space().mappings().iter().filter(is_libcs).rfind(|it| !it.writable);
        let word = word_at(machine, relocated.unwrap().range.end - 8);
        assert!(matches!(word, Err(TargetError::NotSaved(_))));
    }
}

#[test]
fn only_the_chosen_threads_are_copied() {
    let scene = Scene::new();
    let (held, vectors, plain) = (scene.hold(), scene.tid("vectors"), scene.tid("plain"));
    let capture = Capture::take(&held, &[vectors], &CACHE).unwrap();
    assert!(held.reads.borrow().len() < 10, "{:x?}", held.reads);
    assert_eq!(capture.threads().len(), 7);
    assert_eq!(ymm7(&capture.vector_registers(vectors).unwrap()), LANES);
    assert_eq!(functions(&capture, vectors), functions(&held, vectors));
    assert!(capture.backtrace(plain, 9).unwrap().incomplete.is_some());
    assert!(matches!(Capture::take(&held, &[1], &CACHE), Err(TargetError::NoThread(1))));
    held.patience.set(3);
    assert!(matches!(Capture::take(&held, &scene.tids(), &CACHE), Err(TargetError::Resumed)));
}

#[test]
fn frames_need_no_binaries_and_activations_need_the_same_ones() {
    let scene = Scene::new();
    let (held, plain) = (scene.hold(), scene.tid("plain"));
    let (path, live) = (scene.snapshot(&held, &scene.about()), view(&held));
    let has_activation = |machine: &dyn Machine| {
        let mut entries = machine.stack(plain, 99).unwrap().entries.into_iter();
        entries
            .find(|it| it.frame.function.as_deref() == Some("plain"))
            .unwrap()
            .activation
            .is_some()
    };
    let mut options = OpenOptions::default();
    options.sysroot = Some(scene.workshop.path(""));
    let elsewhere = acctrace_saved::open(&path, &options, &CACHE).unwrap();
    assert_eq!(elsewhere.warnings.len(), 3);
    assert_eq!(view(&*elsewhere.machine), live);
    assert!(!has_activation(&*elsewhere.machine));

    let moved = scene.workshop.path("moved");
    fs::rename(&scene.program, &moved).unwrap();
    scene.workshop.program_with("saved/scene", Runtime::None, &["-O1"]);
    let rebuilt = try_open(&path).unwrap();
    assert_contains(&rebuilt.warnings.concat(), "its build id is");
    assert_eq!(view(&*rebuilt.machine), live);
    assert!(!has_activation(&*rebuilt.machine));

    (options.sysroot, options.program) = (None, Some(moved));
    assert!(has_activation(&*acctrace_saved::open(&path, &options, &CACHE).unwrap().machine));
}

#[test]
fn a_python_service_is_copied_in_few_reads_with_all_its_frames() {
    let mut scene = Scene::python(200, "exec");
    let (held, about, last) = (scene.hold(), scene.about(), scene.tids()[200]);
    let capture = scene.capture(&held);
    assert!(held.reads.borrow().len() < 200 * 6, "{}", held.reads.borrow().len());
    let (live, live_activations) = (view(&held), activations(&held, last));
    drop(held);
    scene.assert_unharmed();
    let path = write_snapshot(&capture, &about, scene.destination("snapshot")).unwrap().path;
    let machine = open_whole(&path).machine;
    assert_eq!(view(&*machine), live);
    assert_calls(&*machine, last, &["wait_for_work", "descend", "descend", "descend"]);
    let entries = machine.stack(last, 99).unwrap().entries;
    assert_eq!(activations(&*machine, last), live_activations);
    let innermost = &entries.iter().find(|entry| entry.frame.is_python()).unwrap().frame;
    assert_eq!(innermost.line, Some(line_of("saved/service.py", "waits here") as u32));
}

#[test]
fn a_snapshot_can_be_made_of_a_core() {
    let scene = Scene::new();
    let core = open_whole(&scene.core(&scene.hold(), &scene.about()).path);
    let capture = Capture::take(&*core.machine, &scene.tids(), &CACHE).unwrap();
    let path = write_snapshot(&capture, &core.about, scene.destination("snapshot")).unwrap().path;
    assert_eq!(view(&*open_whole(&path).machine), view(&*core.machine));
}
