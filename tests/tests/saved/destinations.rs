//! Files are private and whole, or they are not there.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt as _, symlink},
    path::Path,
    process::Command,
};

use acctrace_saved::{Destination, write_core, write_snapshot};
use acctrace_tests::{CommandExt as _, Workshop, assert_contains};
use nix::{
    sys::{
        resource::{Resource, setrlimit},
        stat::Mode,
    },
    unistd::mkfifo,
};

use crate::scene::{Scene, open_whole};

const INSIDE: &str = "ACCTRACE_TEST_FOLDER";

#[test]
fn a_file_is_replaced_only_when_the_new_one_is_complete_and_is_private() {
    let scene = Scene::new();
    let (held, path) = (scene.hold(), scene.workshop.path("old"));
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o666)).unwrap();
    let files = || fs::read_dir(scene.workshop.path("")).unwrap().count();
    let before = files();
    let pending =
        write_core(&held, &scene.about(), scene.destination("old"), &|_, _| true).unwrap();
    // So SIGKILL would leave nothing.
    assert_eq!((files(), fs::read_to_string(&path).unwrap()), (before, "old".into()));
    pending.commit().unwrap();
    assert_eq!(files(), before);
    for path in [path, scene.snapshot(&held, &scene.about())] {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o7777, 0o600);
        open_whole(&path);
    }
}

#[test]
fn only_a_regular_file_is_replaced() {
    let scene = Scene::new();
    let path = |name| scene.workshop.path(name);
    mkfifo(&path("pipe"), Mode::S_IRWXU).unwrap();
    symlink("shared.bin", path("link")).unwrap();
    for (name, part) in [
        ("pipe", "a device, a pipe or a socket"),
        ("link", "a symbolic link"),
        ("", "it is a folder"),
        ("new/", "the name of the file is missing"),
        ("missing/file", "create the folder first"),
        (&"long".repeat(99), "too long"),
    ] {
        assert_contains(
            &Destination::prepare(&scene.workshop.path(name)).unwrap_err().to_string(),
            part,
        );
    }
    let destination = scene.destination("later");
    symlink("shared.bin", path("later")).unwrap();
    write_snapshot(&scene.capture(&scene.hold()), &scene.about(), destination).unwrap_err();
    assert!(path("later").is_symlink());
}

/// Runs one test again with mounts and limits of its own. Returns the folder there.
fn in_private_mounts(test: &str) -> Option<String> {
    if let Ok(folder) = env::var(INSIDE) {
        return Some(folder);
    }
    let workshop = Workshop::default();
    let mut again = Command::new("unshare");
    again.arg("--mount").arg(env::current_exe().unwrap()).args(["--exact", test]);
    assert_contains(&again.env(INSIDE, workshop.path("")).run().with_status(0).stdout, "1 passed");
    None
}

#[test]
fn a_full_disk_or_a_size_limit_gives_an_error_and_keeps_the_old_file() {
    let test = "destinations::a_full_disk_or_a_size_limit_gives_an_error_and_keeps_the_old_file";
    let Some(folder) = in_private_mounts(test) else { return };
    let mount = |options| {
        Command::new("mount")
            .args(["-t", "tmpfs", "-o", options, "tmpfs", &folder])
            .run()
            .with_status(0)
    };
    let mut scene = Scene::new();
    let (held, about, path) = (scene.hold(), scene.about(), Path::new(&folder).join("old"));
    let assert_refused = |part: &str| {
        let destination = || Destination::prepare(&path).unwrap();
        let snapshot = write_snapshot(&scene.capture(&held), &about, destination());
        assert_contains(&snapshot.unwrap_err().to_string(), part);
        let core = write_core(&held, &about, destination(), &|_, _| true);
        assert_contains(&core.unwrap_err().to_string(), part);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    };
    mount("size=16k");
    fs::write(&path, "old").unwrap();
    assert_refused("make room");

    // The disk fills up while the core is written.
    mount("remount,size=32m");
    let filler = Path::new(&folder).join("filler");
    let fill =
        |done, _| done == 0 || filler.exists() || fs::write(&filler, vec![1; 32 << 20]).is_err();
    let core = write_core(&held, &about, Destination::prepare(&path).unwrap(), &fill);
    assert_contains(&core.unwrap_err().to_string(), "No space left");
    fs::remove_file(filler).unwrap();

    setrlimit(Resource::RLIMIT_FSIZE, 8192, 8192).unwrap();
    assert_refused("'ulimit -f'");
    mount("remount,ro");
    assert_contains(&Destination::prepare(&path).unwrap_err().to_string(), "a writable folder");
    drop(held);
    scene.assert_unharmed();
}
