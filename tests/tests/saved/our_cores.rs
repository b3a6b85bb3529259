//! The cores that acctrace writes, in gdb and in acctrace.

use std::{cell::Cell, fs, os::unix::fs::MetadataExt as _, process::Command};

use acctrace_model::target::TargetError;
use acctrace_saved::{About, SavedError, write_core};
use acctrace_symbols::{Machine as _, Process};
use acctrace_tests::{CommandExt as _, assert_contains};

use crate::{
    format::launches,
    gdb::{assert_same_threads, gdb},
    scene::{LANES, Scene, open_whole, text_at, try_open, view, ymm7},
};

#[test]
fn gdb_and_acctrace_see_in_a_core_what_the_process_had() {
    let mut scene = Scene::new();
    let (held, tid) = (scene.hold(), scene.tid("vectors"));
    let mut about = About::of_process(scene.pid, tid);
    about.launch = launches().into_iter().next();
    let core = scene.core(&held, &about);
    assert_eq!((core.threads, core.bytes), (7, fs::metadata(&core.path).unwrap().len()));
    assert!(assert_same_threads(&held, &scene.program, &core.path) > 115);

    let heap = format!("x/s {}", scene.addresses["heap"]);
    let commands = ["p/x $ymm7.v4_int64", "p counter", "p relocated", &heap, "info sharedlibrary"];
    let seen = gdb(&[&scene.program, &core.path], &commands);
    let current = seen.stdout.lines().find(|line| line.contains("Current thread is 1")).unwrap();
    assert_contains(current, &format!("LWP {tid})"));
    for part in
        ["{0x1111, 0x2222, 0x3333, 0x4444}", "= 42", "constant text", "heap text", "libc.so"]
    {
        assert_contains(&seen.stdout, part);
    }

    let opened = open_whole(&core.path);
    assert_eq!(view(&*opened.machine), view(&held));
    assert_eq!(format!("{:?}", opened.about), format!("{about:?}"));
    assert_eq!(ymm7(&opened.machine.vector_registers(tid).unwrap()), LANES);
    drop(held);
    scene.assert_unharmed();
}

#[test]
fn what_is_forbidden_or_untouched_is_not_read() {
    let mut scene = Scene::with(&[], "RESERVE=1 exec");
    let held = scene.hold();
    let used = || {
        let status = Process(scene.pid).status().unwrap();
        ["VmPTE", "RssAnon", "RssShmem"].map(|name| status.field(name).unwrap().to_owned())
    };
    let (before, core) = (used(), scene.core(&held, &scene.about()));
    assert_eq!(used(), before);
    let at = |name: &str| scene.addresses[name];
    let vvar = held.space().mappings().iter().find(|it| it.path.ends_with("[vvar]")).unwrap();
    let code = held.space().mappings().iter().find(|it| it.executable).unwrap();
    let machine = open_whole(&core.path).machine;
    let omitted = [at("secret"), at("file"), at("shared") + 4096, at("weights"), vvar.range.start];
    for address in omitted {
        assert!(!held.has_read(address), "{address:#x}");
        assert!(matches!(text_at(&*machine, address), Err(TargetError::NotSaved(_))));
    }
    assert!(!held.has_read(at("reserved")) && !held.has_read(code.range.start));
    let far = at("reserved") + (1 << 39);
    for (address, text) in [
        (far, "far text"),
        (far + 4096, ""),
        (at("reserved"), ""),
        (at("weights") + (1 << 29), "changed text"),
        (at("shared"), "shared text"),
        (at("short"), "short text"),
    ] {
        assert_eq!(text_at(&*machine, address).unwrap(), text);
    }
    assert!(text_at(&*machine, at("short") + 4096).is_err());
    let on_disk = fs::metadata(&core.path).unwrap().blocks() * 512;
    assert!(core.bytes < 64 << 20 && on_disk < core.bytes, "{on_disk} of {core:?}");
    let commands = [format!("x/s {far}"), format!("p *(long *){}", far + (1 << 30))];
    let seen = gdb(&[&scene.program, &core.path], &[&commands[0], &commands[1]]).stdout;
    assert!(seen.contains("far text") && seen.contains("$1 = 0"), "{seen}");
    drop(held);
    scene.assert_unharmed();
}

#[test]
fn the_process_chooses_with_its_filter() {
    let scene = Scene::new();
    fs::write(Process(scene.pid).entry("coredump_filter"), "0x19").unwrap();
    let machine = open_whole(&scene.core(&scene.hold(), &scene.about()).path).machine;
    assert_eq!(scene.text(&*machine, "file").unwrap(), "file text");
    assert!(scene.text(&*machine, "shared").is_err());
}

#[test]
fn more_segments_than_the_header_can_count() {
    let mut scene = Scene::new();
    scene.running.send("scatter");
    let start = u64::from_str_radix(&scene.running.expect("scattered")[12..], 16).unwrap();
    scene.running.expect("done");
    let core = scene.core(&scene.hold(), &scene.about()).path;
    let listing = Command::new("readelf").arg("-lW").arg(&core).run().with_status(0).stdout;
    assert!(listing.matches(" LOAD ").count() > 66_000);
    let last = start + 2 * 65_999 * 4096;
    assert_eq!(text_at(&*open_whole(&core).machine, last).unwrap(), "\x01");
}

#[test]
fn gdb_finds_the_thread_variables_of_a_process_in_a_pid_namespace() {
    let scene = Scene::with(&[], "exec unshare --pid --fork");
    let (held, tid) = (scene.hold(), scene.tid("plain"));
    let core = scene.core(&held, &About::of_process(scene.pid, tid)).path;
    let seen = gdb(&[&scene.program, &core], &["info threads", "p per_thread"]).stdout;
    assert_contains(&seen, "$1 = 77");
    assert_eq!(seen.lines().filter(|line| line.contains("   Thread 0x")).count(), 7, "{seen}");
    let opened = open_whole(&core);
    assert_eq!((opened.about.pid, opened.about.tid), (scene.pid, tid));
    assert_eq!(view(&*opened.machine), view(&held));
    assert_eq!(ymm7(&opened.machine.vector_registers(scene.tid("vectors")).unwrap()), LANES);
}

#[test]
fn a_thread_that_runs_gets_no_made_up_registers() {
    let scene = Scene::new();
    let mut held = scene.hold();
    held.running = Some(scene.tid("plain"));
    let core = scene.core(&held, &scene.about()).path;
    let notes = Command::new("readelf").arg("-n").arg(&core).run().with_status(0).stdout;
    assert_eq!(notes.matches("NT_PRSTATUS").count(), 6);
    for path in [core, scene.snapshot(&held, &scene.about())] {
        assert_eq!(view(&*open_whole(&path).machine), view(&held));
    }
}

#[test]
fn a_core_that_cannot_be_completed_leaves_the_old_file() {
    let scene = Scene::new();
    let (held, path) = (scene.hold(), scene.workshop.path("old"));
    let snapshot = try_open(&scene.snapshot(&held, &scene.about())).unwrap();
    fs::write(&path, "old").unwrap();
    let files = || fs::read_dir(scene.workshop.path("")).unwrap().count();
    let (before, latest) = (files(), Cell::new((0, 0)));
    let half = |done, total| {
        latest.set((done, total));
        total == 0 || done < total / 2
    };
    let result = write_core(&held, &scene.about(), scene.destination("old"), &half);
    assert!(matches!(result, Err(SavedError::Cancelled)));
    assert!((1..latest.get().1).contains(&latest.get().0));

    let write =
        |machine| write_core(machine, &scene.about(), scene.destination("old"), &|_, _| true);
    drop(write(&held).unwrap());
    held.patience.set(5);
    assert!(matches!(write(&held), Err(SavedError::Target(TargetError::Resumed))));
    drop(held);
    let result = write_core(&*snapshot.machine, &scene.about(), scene.destination("old"), &half);
    assert!(matches!(result, Err(SavedError::NotHeld(_))));
    assert_eq!((files(), fs::read_to_string(path).unwrap()), (before, "old".into()));
}
