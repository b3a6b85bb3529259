//! Any file, under any name.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt as _, path::Path, process::Command};

use acctrace_tests::{CommandExt as _, NVIDIA_DRIVERS, Runtime, assert_contains, nvidia_folder};

use crate::{Fixture, expect_load, interrupt, trace, trace_to_the_end, waiting, watching};

/// Traces three launches from the start, and three by attaching. Returns the path that was shown.
#[track_caller]
fn assert_found(fixture: &Fixture, before: &str, how: &str, library: &Path) -> String {
    let mut load = OsStr::new(how).to_owned();
    load.push(library);
    let started = fixture.traced(before).arg(&load).arg("launch=3").run().with_status(0);
    fixture.assert_counts(&started, 1, 3);
    assert_eq!(started.each("runtime_load", "/late"), [false]);
    assert!(!started.stderr.contains("may be missing"));

    let target = waiting(fixture.lives(before).arg(&load).args(["launch=1", "wait", "launch=3"]));
    let pid = target.pid();
    let attached = trace_to_the_end(target, pid);
    fixture.assert_counts(&attached, 1, 3);
    assert_contains(&attached.stderr, "; earlier launches may be missing\n");
    attached.each("runtime_load", "/path")[0].as_str().unwrap().into()
}

#[test]
fn any_bytes_may_be_in_a_path() {
    let fixture = Fixture::new();
    let names: [&[u8]; 5] = [
        b"two  spaces /libcuda.so.1",
        b"new\nline\x1b[2J/libcuda.so.1",
        b"\xff\xfe/libcuda.so.1",
        b"old (deleted)/libcuda.so.1",
        b"libcuda.so.1 (deleted)",
    ];
    for name in names {
        let library = fixture.copy(OsStr::from_bytes(name));
        assert_eq!(assert_found(&fixture, "", "open=", &library), library.to_string_lossy());
    }
}

#[test]
fn a_path_may_be_longer_than_any_system_call_takes() {
    let fixture = Fixture::new();
    let folder = "d".repeat(250);
    let script =
        format!("for _ in $(seq 20); do mkdir {folder} && cd -P {folder}; done; cp \"$0\" .");
    let mut shell = Command::new("bash");
    shell
        .current_dir(fixture.workshop.path(""))
        .args(["-c", &script])
        .arg(&fixture.library)
        .run()
        .with_status(0);
    let descend = format!("cd=DIR {}", format!("cd={folder} ").repeat(20));
    assert!(assert_found(&fixture, &descend, "open=", "./libcuda.so.1".as_ref()).len() > 5000);
}

#[test]
fn a_runtime_is_known_by_its_soname() {
    let fixture = Fixture::new();
    assert_found(&fixture, "", "open=", &fixture.copy("driver.bin"));
    assert_eq!(assert_found(&fixture, "", "memfd=", &fixture.library), "/memfd:unpacked");
}

#[test]
fn a_renamed_runtime_is_found_host_wide() {
    let fixture = Fixture::host_wide();
    let mut tracer = watching(&mut trace(&[]));
    let mut target = waiting(&mut fixture.lives("memfd=LIB wait launch=3"));
    expect_load(&mut tracer, target.pid());
    target.finish().with_status(0);
    assert_eq!(fixture.launchers(&interrupt(tracer)), [target.pid(); 3]);
}

#[test]
fn every_linkers_layout_is_understood() {
    let fixture = Fixture::new();
    let layouts: [&[&str]; 10] = [
        &["-fuse-ld=bfd"],
        &["-fuse-ld=gold"],
        &["-fuse-ld=lld"],
        &["-fuse-ld=mold"],
        &["-Wl,-z,noseparate-code"],
        &["-Wl,-z,max-page-size=0x200000"],
        &["-fuse-ld=lld", "-Wl,-z,max-page-size=0x10000"],
        &["-Wl,-Ttext-segment=0x7654000"],
        &["-fuse-ld=lld", "-Wl,--image-base=0x40000000,--no-rosegment"],
        &["-Wl,--section-start=.text=0x500000"],
    ];
    for (index, flags) in layouts.into_iter().enumerate() {
        let library = fixture.workshop.cuda_stand_in_linked(&format!("layout-{index}.so"), flags);
        assert_found(&fixture, "", "open=", &library);
    }
}

#[test]
fn a_library_needs_no_section_table() {
    const TABLE_OFFSET: std::ops::Range<usize> = 0x28..0x30;
    const TABLE_SIZES: std::ops::Range<usize> = 0x3a..0x40;
    let fixture = Fixture::new();
    for style in ["gnu", "sysv"] {
        let flag = format!("-Wl,--hash-style={style}");
        let library = fixture.workshop.cuda_stand_in_linked(style, &[&flag]);
        let mut bytes = fs::read(&library).unwrap();
        bytes[TABLE_OFFSET].fill(0);
        bytes[TABLE_SIZES].fill(0);
        fs::write(&library, bytes).unwrap();
        assert_found(&fixture, "", "open=", &library);
    }
}

#[test]
fn a_deleted_library_and_its_replacement_are_both_traced() {
    let fixture = Fixture::host_wide();
    let newer = fixture.workshop.cuda_stand_in_linked("newer", &["-O0"]);
    let mut old = waiting(&mut fixture.lives("open=LIB wait launch=2"));
    fs::rename(newer, &fixture.library).unwrap();
    let mut new = waiting(&mut fixture.lives("open=LIB wait launch=3"));
    fs::remove_file(&fixture.library).unwrap();
    let tracer = watching(&mut trace(&[]));
    old.finish().with_status(0);
    new.finish().with_status(0);
    let mut expected = [vec![old.pid(); 2], vec![new.pid(); 3]].concat();
    expected.sort();
    assert_eq!(fixture.launchers(&interrupt(tracer)), expected);
}

#[test]
fn one_process_may_have_several_copies() {
    let fixture = Fixture::new();
    fixture.copy("other/libcuda.so.1");
    let steps = "open=LIB launch=1 open=DIR/other/libcuda.so.1 launch=1 mopen=LIB launch=2";
    fixture.assert_counts(&fixture.traced(steps).run().with_status(0), 3, 1 + 2 + 6);
}

#[test]
fn a_library_may_be_unloaded_and_loaded_again() {
    let fixture = Fixture::new();
    fixture.copy("other/libcuda.so.1");
    let steps = "open=LIB launch=2 close open=LIB launch=2 close open=DIR/other/libcuda.so.1 launch=2 close ";
    fixture.assert_counts(&fixture.traced(&steps.repeat(3)).run().with_status(0), 9, 18);
}

#[test]
fn a_library_is_found_under_another_root() {
    let fixture = Fixture::new();
    assert_found(&fixture, "chroot=DIR", "open=", "/libcuda.so.1".as_ref());
}

#[test]
fn a_stripped_program_may_look_its_functions_up() {
    let fixture = Fixture::new();
    let program = fixture.workshop.program("looked_up", Runtime::None);
    Command::new("strip").arg(&program).run().with_status(0);
    for driver in NVIDIA_DRIVERS {
        let library = nvidia_folder(driver).join("cuda-compat/libcuda.so.1");
        let run = trace(&[]).launching(&program, &[library.to_str().unwrap()]).run().with_status(0);
        let expected = [&["cuLaunchKernel"; 3][..], &["cuLaunchKernel_ptsz"; 4]].concat();
        assert_eq!(run.each("launch", "/api"), expected);
    }
}
