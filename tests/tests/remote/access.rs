//! Who may connect.

use std::{
    fs,
    os::unix::{fs::MetadataExt as _, net::UnixListener},
    process::Command,
};

use acctrace_tests::{
    CommandExt as _, Workshop, acctrace, as_user, assert_contains, binary, wait_until,
};

use crate::{Served, busy_service, scripted::Scripted};

const INVOKER: u32 = 4242;
const STRANGER: u32 = 4243;

/// What that user gets for `qAttached`, before the connection is closed.
fn answer_to(user: u32, address: &str) -> String {
    let script = "import socket, sys
name = sys.argv[1]
host, _, port = name.rpartition(':')
try:
    peer = socket.socket(socket.AF_INET if host else socket.AF_UNIX)
    peer.connect((host, int(port)) if host else name)
    peer.sendall(b'$qAttached#8f')
    print(peer.makefile('rb').read(6).decode())
except OSError:
    print()";
    let mut client = Command::new("/usr/bin/python3");
    as_user(user, client.args(["-c", script, address])).run().with_status(0).stdout.trim().into()
}

#[test]
fn only_the_user_and_the_one_behind_sudo_may_connect() {
    let workshop = Workshop::default();
    let mut service = busy_service(&workshop, "1");
    let path = workshop.path("debug.sock");
    drop(UnixListener::bind(&path).unwrap());
    for address in ["0", path.to_str().unwrap()] {
        let mut command =
            acctrace(&["attach", &service.pid().to_string(), "--json", "--serve", address]);
        let served =
            Served::start(command.env("SUDO_UID", INVOKER.to_string()).env("SUDO_GID", "1"));
        let mut files = vec![served.field("gdb"), served.field("lldb")];
        files.extend(
            [served.field("host"), served.field("device")].iter().filter(|_| address != "0"),
        );
        for about in files.iter().map(|file| fs::metadata(file).unwrap()) {
            assert_eq!((about.mode() & 0o777, about.uid()), (0o600, INVOKER));
        }
        for target in ["host", "device"] {
            assert_eq!(answer_to(STRANGER, served.field(target)), "");
        }
        assert!(service.all_threads_are('t'));
        assert_eq!(answer_to(INVOKER, served.field("host")), "+$1#31");
        served.assert_detached("client_gone");
        service.assert_running();
    }
    assert!(!path.exists());
    service.assert_unharmed();
}

#[test]
fn a_scan_a_web_page_and_a_second_client_change_nothing() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "1");
    let served = Served::attached(&service, &["--serve", "0"]);
    let host = served.field("host");
    drop(Scripted::connect(host));
    let _silent = Scripted::connect(host);
    let mut page = Scripted::connect(host);
    page.write("POST / HTTP/1.1\r\n\r\n$D#44");
    assert_eq!(page.receive(), None);
    let (mut first, _) = Scripted::greeting(host);
    let mut second = Scripted::connect(host);
    second.send("D");
    assert_eq!(second.receive(), None);
    assert_eq!(Scripted::greeting(served.field("device")).0.ask("D"), "OK");
    assert!(first.ask("?").starts_with("T05") && service.all_threads_are('t'));
    drop(first);
    served.assert_detached("client_gone");
    service.assert_unharmed();
}

#[test]
fn a_bad_address_is_refused_before_anything_is_stopped() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "1");
    let file = workshop.path("file");
    fs::write(&file, "kept").unwrap();
    for (options, cure) in [
        (&["--serve", "0.0.0.0:0"][..], "--allow-remote"),
        (&["--serve", "example.com:1"], "write PORT"),
        (&["--serve", "65535"], "choose a lower one"),
        (&["--serve", file.to_str().unwrap()], "choose another address"),
        (&["--serve", "0", "--batch"], "--batch"),
        (&["--true-triple"], "--serve"),
    ] {
        let refused =
            acctrace(&["attach", &service.pid().to_string()]).args(options).run().with_status(2);
        assert_contains(&refused.stderr, cure);
        assert_eq!(refused.stdout, "");
    }
    assert_eq!(fs::read_to_string(file).unwrap(), "kept");
    service.assert_unharmed();
}

#[test]
fn a_server_that_runs_out_of_descriptors_leaves_no_folder() {
    let workshop = Workshop::default();
    let temporary = workshop.path("temporary");
    fs::create_dir(&temporary).unwrap();
    // Some of these are enough to make the folder, and too few to start the sweeper.
    for limit in 4..9 {
        let mut server = Command::new("prlimit");
        server.arg(format!("--nofile={limit}")).arg(binary()).env("TMPDIR", &temporary);
        assert!(!server.args(["attach", "2147483647", "--serve", "0"]).run().status.success());
        wait_until("the folder is gone", || fs::read_dir(&temporary).unwrap().next().is_none());
    }
}
