//! A plugin that cannot be trusted or understood is skipped, with the cause and the cure.

use std::{
    fs,
    os::unix::fs::{lchown, symlink},
    path::Path,
    process::Command,
};

use acctrace_tests::{CommandExt as _, Runtime, assert_contains, of_type};

use super::{Acme, NOBODY, backend, make_folder, manifest, set_mode};

/// Why anything was skipped.
fn warnings(acme: &Acme, folders: impl AsRef<std::ffi::OsStr>) -> String {
    let listed = acme.acctrace(&["ps"]).env("ACCTRACE_PLUGINS", folders).run().with_status(0);
    listed.stderr.lines().filter(|line| line.contains("plugin skipped")).collect()
}

/// Runs the command at the end of a refusal.
#[track_caller]
fn cure(refusal: &str, command: &str, path: &Path) {
    let (_, cure) = refusal.rsplit_once("run: ").unwrap_or_else(|| panic!("no cure: {refusal}"));
    assert_eq!(cure.replace('\'', ""), format!("{command} {}", path.display()));
    Command::new("sh").args(["-c", cure.trim_start_matches("sudo ")]).run().with_status(0);
}

#[test]
fn every_step_to_a_manifest_is_checked_and_the_cure_works() {
    let acme = Acme::installed();
    let (elsewhere, link) = (acme.workshop.path("some where"), acme.folder.join("acme.toml"));
    make_folder(&elsewhere, 0o755);
    let (file, ancestor) = (elsewhere.join("acme.toml"), elsewhere.parent().unwrap());
    fs::rename(&link, &file).unwrap();
    symlink("../some where/acme.toml", &link).unwrap();
    for path in [ancestor, &acme.folder, &elsewhere, &file] {
        for mode in [0o775, 0o757] {
            set_mode(path, mode);
            cure(&warnings(&acme, &acme.folder), "chmod go-w", path);
        }
    }
    for path in [ancestor, &acme.folder, &link, &elsewhere, &file] {
        lchown(path, Some(NOBODY), None).unwrap();
        cure(&warnings(&acme, &acme.folder), "sudo chown -h root", path);
    }
    assert_eq!(warnings(&acme, &acme.folder), "");
    assert!(backend(&acme.doctor(), "acme").is_some());
}

#[test]
fn the_user_behind_sudo_is_not_trusted() {
    let acme = Acme::installed();
    lchown(&acme.folder, Some(NOBODY), None).unwrap();
    let sudo = ["SUDO_UID", "SUDO_GID"].map(|name| (name, NOBODY.to_string()));
    let doctor = acme.acctrace(&["doctor", "--json"]).envs(sudo).run().records();
    assert!(backend(&doctor, "acme").is_none());
    let reason = of_type(&doctor, "refused_plugin")[0]["reason"].as_str().unwrap();
    assert_contains(reason, "belongs to user 65534");
}

#[test]
fn a_folder_like_tmp_may_only_lead_to_folders() {
    let acme = Acme::installed();
    let shared = acme.workshop.path("shared");
    make_folder(&shared, 0o1777);
    fs::rename(acme.folder.join("acme.toml"), shared.join("acme.toml")).unwrap();
    symlink(shared.join("acme.toml"), acme.folder.join("acme.toml")).unwrap();
    for folder in [&shared, &acme.folder] {
        let expected = format!("every user can add files to {};", shared.display());
        assert_contains(&warnings(&acme, folder), &expected);
    }
}

#[test]
fn an_untrusted_helper_is_never_run() {
    let acme = Acme::installed();
    let mark = acme.workshop.path("ran");
    let helper = acme.write("acme-helper", &format!("#!/bin/sh\ntouch {}", mark.display()));
    let error =
        || backend(&acme.doctor(), "acme").unwrap()["helper_error"].as_str().unwrap().to_owned();
    lchown(&helper, Some(NOBODY), None).unwrap();
    set_mode(&helper, 0o666);
    cure(&error(), "sudo chown -h root", &helper);
    cure(&error(), "chmod go-w", &helper);
    cure(&error(), "chmod +x", &helper);
    assert!(!mark.exists());
    assert_contains(&error(), "has ended");
    assert!(mark.exists());
}

#[test]
fn odd_files_and_folders() {
    let acme = Acme::installed();
    let at = |name| acme.folder.join(name);
    symlink("loop.toml", at("loop.toml")).unwrap();
    symlink("gone", at("dangling.toml")).unwrap();
    nix::unistd::mkfifo(&at("pipe.toml"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    acme.write("large.toml", &"#".repeat(1 << 20));
    acme.write("\x1b[2J.toml", "\0\0");
    acme.write(".#hidden.toml", "not read");
    let folders = [acme.folder.clone(), at("none"), at("acme-helper")];
    let said = warnings(&acme, std::env::join_paths(folders).unwrap());
    for part in [
        "Too many levels of symbolic links",
        "gone does not exist",
        "pipe.toml is not a regular file",
        "large.toml: it has more than 262144 bytes",
        r"\u{1b}[2J.toml:1: ",
        "none does not exist",
        "acme-helper is not a folder",
    ] {
        assert_contains(&said, part);
    }
    assert_eq!(said.matches("plugin skipped").count(), 7, "{said}");
    (0..64).for_each(|number| drop(acme.write(&format!("{number}.toml"), "")));
    assert_contains(&warnings(&acme, &acme.folder), "more than 64 manifests");
}

#[test]
fn bad_manifests_leave_the_other_back_ends_working() {
    let acme = Acme::installed();
    let other = manifest().replace("\"acme\"", "\"other\"").replace("libacme", "libother");
    let many = |count| format!("{:?}", Vec::from_iter((0..count).map(|each| format!("f{each}"))));
    let cases = [
        ("format = 1", "format = 2\nnew = 1", ":1: format: this acctrace reads format 1; upgrade"),
        ("format = 1", "", ":1: 'format' is missing"),
        ("\"other\"", "\"cuda\"", ":2: name: the built-in back end cuda has that name already"),
        ("\"other\"", "\"acme\"", "/acme.toml has that name already"),
        ("\"other\"", "\"Other\"", ":2: name: \"Other\" does not fit here; write a lower-case"),
        ("libother", "libcuda-abcdef", ":3: library: the built-in back end cuda has that library"),
        ("libother", "libother.so.1", ":3: library: \"libother.so.1\" does not fit here"),
        ("\"arg7\"", "\"arg17\"", ":28: launch.stream: the probes cannot reach arg17"),
        ("[\"acmeWait\"]", &many(512), "functions, and the probes have room for"),
        ("[\"acmeLaunch\"]", &many(255), "259 launch functions, and the probes have room for"),
    ];
    for (number, (from, to, _)) in cases.iter().enumerate() {
        acme.write(&format!("bad{number}.toml"), &other.replace(from, to));
    }
    let cuda = acme.workshop.program("cuda_entry_points", Runtime::CudaStandIn);
    for (program, backend) in [(acme.program(), "acme"), (cuda, "cuda")] {
        let mut trace = acme.acctrace(&["trace", "--json"]);
        let traced = trace.launching(&program, &[]).run().with_status(0);
        for (number, (.., expected)) in cases.iter().enumerate() {
            let name = format!("bad{number}.toml");
            let warning = traced.stderr.lines().find(|line| line.contains(&name));
            assert_contains(warning.unwrap(), expected);
        }
        let mut backends = traced.each("launch", "/backend");
        backends.dedup();
        assert_eq!(backends, [backend]);
    }
}
