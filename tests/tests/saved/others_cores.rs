//! Cores that the kernel and gdb wrote.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_model::target::TargetError;
use acctrace_saved::OpenOptions;
use acctrace_symbols::Machine;
use acctrace_tests::{CommandExt as _, Runtime, assert_contains, line_of};
use nix::{sys::signal::Signal, unistd::mkfifo};

use crate::{
    gdb::{assert_same_threads, gdb},
    scene::{CACHE, LANES, Scene, assert_calls, functions, open_whole, try_open, word_at, ymm7},
};

pub(crate) const MAY_DUMP: &str = "ulimit -c unlimited; exec";

/// The kernel's core where the host's pattern puts it in the working folder. Other hosts pipe cores
/// to a service, and a test must not change that.
fn kernel_dumps_here() -> bool {
    let pattern = fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap();
    pattern.starts_with("core") && !pattern.contains('/')
}

/// Crashes the program. Where the kernel's core cannot be had, gdb writes one at the crash.
pub(crate) fn crash(scene: &mut Scene) -> PathBuf {
    if !kernel_dumps_here() {
        let (core, pid) = (scene.workshop.path("core"), scene.pid);
        let order = format!("shell echo crash > /proc/{pid}/fd/0");
        gdb(
            &[],
            &[
                &format!("attach {pid}"),
                &order,
                "continue",
                &format!("gcore {}", core.display()),
                "kill",
            ],
        );
        return core;
    }
    scene.running.send("crash");
    dumped(scene)
}

fn dumped(scene: &mut Scene) -> PathBuf {
    scene.running.wait();
    let files = fs::read_dir(scene.workshop.path("")).unwrap().flatten();
    let mut cores = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"core"));
    cores.next().expect("the kernel wrote no core").path()
}

fn gcore(scene: &Scene) -> PathBuf {
    let core = scene.workshop.path("gcore");
    gdb(&[], &[&format!("attach {}", scene.pid), &format!("gcore {}", core.display())]);
    core
}

#[track_caller]
fn assert_memory(scene: &Scene, machine: &dyn Machine) {
    for name in ["constant", "heap", "shared"] {
        assert_eq!(scene.text(machine, name).unwrap(), format!("{name} text"));
    }
    assert_eq!(word_at(machine, scene.addresses["counter"]).unwrap(), 42);
    assert_eq!(
        word_at(machine, scene.addresses["relocated"]).unwrap(),
        scene.addresses["constant"]
    );
    assert!(scene.text(machine, "secret").is_err());
    assert!(matches!(scene.text(machine, "file"), Err(TargetError::NotSaved(_))));
    assert!(matches!(word_at(machine, 16), Err(TargetError::Memory(16))));
}

#[test]
fn a_crash_reads_as_in_gdb_whichever_linker_made_the_program() {
    for flags in [&[][..], &["-fuse-ld=lld", "-Wl,--build-id"], &["-static"], &["-no-pie", "-O0"]] {
        let mut scene = Scene::with(flags, MAY_DUMP);
        let (core, pid) = (crash(&mut scene), scene.pid);
        let opened = open_whole(&core);
        assert!(assert_same_threads(&*opened.machine, &scene.program, &core) > 115);
        assert_memory(&scene, &*opened.machine);
        let about = opened.about;
        assert_eq!((about.pid, about.tid, &*about.name), (pid, pid, "saved_scene"));
        assert_eq!(about.signal.unwrap().to_string(), "SIGSEGV at 0x10");
        assert_eq!(about.program, Some(scene.program.clone()));
        let frame = &opened.machine.backtrace(pid, 1).unwrap().frames[0];
        assert_eq!(frame.line, Some(line_of("saved/scene.c", "*pointer = 1") as u32));
        assert_contains(&opened.machine.source_line(frame).unwrap(), "*pointer = 1");
    }
}

#[test]
fn a_gcore_reads_as_in_gdb_and_has_no_fatal_signal() {
    for flags in [&[][..], &["-fuse-ld=lld", "-Wl,--build-id"]] {
        let scene = Scene::with(flags, "exec");
        let core = gcore(&scene);
        let opened = open_whole(&core);
        assert!(assert_same_threads(&*opened.machine, &scene.program, &core) > 115);
        assert_memory(&scene, &*opened.machine);
        assert_eq!(opened.about.signal, None);
        let vectors = opened.machine.vector_registers(scene.tid("vectors")).unwrap();
        assert_eq!(ymm7(&vectors), LANES);
    }
}

#[test]
fn python_frames_come_from_a_core() {
    let mut scene = Scene::python(2, MAY_DUMP);
    let tid = scene.tids()[1];
    let mut cores = vec![gcore(&scene)];
    if kernel_dumps_here() {
        scene.running.signal(Signal::SIGABRT);
        cores.push(dumped(&mut scene));
    }
    for core in cores {
        let expected = ["wait_for_work", "descend", "descend", "descend"];
        assert_calls(&*open_whole(&core).machine, tid, &expected);
    }
}

#[test]
fn another_build_is_never_used_and_the_right_one_can_be_named() {
    let mut scene = Scene::with(&[], MAY_DUMP);
    let (core, moved) = (crash(&mut scene), scene.workshop.path("moved"));
    fs::rename(&scene.program, &moved).unwrap();
    let assert_unused = |reason: &str| {
        let opened = try_open(&core).unwrap();
        assert_eq!(opened.warnings.len(), 1);
        assert_contains(&opened.warnings[0], reason);
        assert_contains(&opened.warnings[0], "--program FILE");
        assert!(!functions(&*opened.machine, scene.pid).contains(&"crash".into()));
        assert!(scene.text(&*opened.machine, "constant").is_err());
        assert_eq!(scene.text(&*opened.machine, "heap").unwrap(), "heap text");
    };
    assert_unused("No such file");
    mkfifo(&scene.program, nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_unused("not a regular file");
    fs::remove_file(&scene.program).unwrap();
    scene.workshop.program_with("saved/scene", Runtime::None, &["-O1"]);
    assert_unused("its build id is");
    Command::new("objcopy")
        .arg("--only-keep-debug")
        .args([&moved, &scene.program])
        .run()
        .with_status(0);
    assert_unused("debug information");

    let mut options = OpenOptions::default();
    options.program = Some(moved.clone());
    let opened = acctrace_saved::open(&core, &options, &CACHE).unwrap();
    assert_calls(&*opened.machine, scene.pid, &["crash", "main"]);

    // The link is absolute, so it leads to the program only within the folder.
    let root = scene.workshop.path("root");
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap());
    fs::create_dir_all(inside(scene.program.parent().unwrap())).unwrap();
    fs::rename(moved, root.join("kept")).unwrap();
    std::os::unix::fs::symlink("/kept", inside(&scene.program)).unwrap();
    (options.program, options.sysroot) = (None, Some(root));
    let opened = acctrace_saved::open(&core, &options, &CACHE).unwrap();
    assert_calls(&*opened.machine, scene.pid, &["crash", "main"]);
    assert_contains(&opened.warnings.concat(), "libc.so.6 is not used");
}

#[test]
fn without_a_build_id_the_user_is_told_and_other_segments_are_refused() {
    let mut scene = Scene::with(&["-Wl,--build-id=none"], MAY_DUMP);
    let core = crash(&mut scene);
    let opened = try_open(&core).unwrap();
    assert_contains(&opened.warnings.concat(), "no build id was saved");
    assert_calls(&*opened.machine, scene.pid, &["crash", "main"]);
    fs::remove_file(&scene.program).unwrap();
    scene.workshop.program_with("saved/scene", Runtime::None, &["-Wl,--build-id=none", "-O0"]);
    assert_contains(&try_open(&core).unwrap().warnings.concat(), "its segments differ");
}

#[test]
fn a_file_does_not_stand_in_for_what_the_process_changed() {
    let mut scene = Scene::with(&[], MAY_DUMP);
    fs::write(format!("/proc/{}/coredump_filter", scene.pid), "0x10").unwrap();
    let machine = try_open(&crash(&mut scene)).unwrap().machine;
    assert_eq!(scene.text(&*machine, "constant").unwrap(), "constant text");
    for name in ["counter", "relocated"] {
        assert!(matches!(scene.text(&*machine, name), Err(TargetError::NotSaved(_))), "{name}");
    }
}
