//! A helper stands where its target does, and may do no more.

use std::{
    fs,
    os::unix::{fs::lchown, process::CommandExt as _},
    path::{Path, PathBuf},
    process::Command,
};

use acctrace_tests::{
    CommandExt as _, Container, Workshop, acctrace, acctrace_at, assert_contains, binary,
    wait_until,
};
use nix::sys::signal::Signal;

use super::{Acme, NOBODY, RESULT, guides_helper, make_folder, stopped::*};

const AS_A_USER: [&str; 6] = [
    "--reuid=1234",
    "--regid=2345",
    "--groups=44,109",
    "--bounding-set=-all,+ipc_lock,+kill",
    "--inh-caps=+ipc_lock",
    "--ambient-caps=+ipc_lock",
];

#[test]
fn it_gets_the_targets_credentials_and_nothing_of_acctraces() {
    let acme = Acme::installed();
    let mut acctrace = Command::new("sh");
    acctrace.args(["-c", r#"exec "$0" "$@" 9</etc/passwd"#]).arg(binary());
    acctrace.env("ACCTRACE_PLUGINS", &acme.folder);
    let mut target = Command::new("setpriv");
    let mut stopped = Stopped::at("scale", acctrace, target.args(AS_A_USER).arg(acme.program()));
    let helper = stopped.helper();
    stopped.assert_is_beside(helper);
    assert_eq!(field(helper, "Uid").unwrap(), "1234\t1234\t1234\t1234");
    assert_eq!(descriptors(helper), ["socket", "pipe", "pipe"]);
    stopped.finish();
    assert!(has_ended(helper));
}

/// The container gets no plugin, so the helper runs from a copy.
fn container_without(acme: &Acme) -> (PathBuf, Container) {
    let (program, container) = (acme.program(), Container::start(&acme.workshop));
    container.command("rm").arg("-r").arg(&acme.folder).run().with_status(0);
    (program, container)
}

#[test]
fn it_runs_in_a_container_that_lacks_it() {
    let acme = Acme::installed();
    let (program, container) = container_without(&acme);
    let as_root = ["--bounding-set=-all,+chown"];
    for credentials in [&AS_A_USER[..], &as_root] {
        let mut target = container.command("unshare");
        target.args(["--net", "--ipc", "--uts", "--cgroup", "setpriv"]).args(credentials);
        let mut stopped = Stopped::at("scale", acme.acctrace(&[]), target.arg(&program));
        let helper = stopped.helper();
        stopped.assert_is_beside(helper);
        assert_ne!(link(helper, "ns/pid"), link(stopped.session.pid(), "ns/pid"));
        assert_eq!(descriptors(helper), ["socket", "pipe", "pipe", "/memfd"]);
        let copy = fs::read_dir(format!("/proc/{helper}/fd")).unwrap().last().unwrap().unwrap();
        assert!(fs::write(copy.path(), "changed").is_err());
        stopped.finish();
    }
}

#[test]
fn a_compiled_helper_runs_there_too() {
    let acme = Acme::installed();
    let (program, container) = container_without(&acme);
    let source =
        acme.write("helper.c", "int puts(const char *); int main() { puts(\"compiled\"); }");
    let helper = acme.folder.join("acme-helper");
    Command::new("gcc").arg(source).arg("-o").arg(&helper).run().with_status(0);
    super::set_mode(&helper, 0o755);
    let mut stopped = Stopped::at("scale", acme.acctrace(&[]), &mut container.command(&program));
    assert_contains(&stopped.session.ask("print a[1]").to_string(), "after printing: compiled");
    stopped.finish();
}

fn in_a_user_namespace(program: &Path) -> Command {
    let mut target = Command::new("unshare");
    target.args(["--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc"]);
    target.arg(program).uid(NOBODY).gid(NOBODY).current_dir("/");
    target
}

#[test]
fn it_joins_a_rootless_container() {
    let acme = Acme::installed();
    let mut stopped =
        Stopped::at("scale", acme.acctrace(&[]), &mut in_a_user_namespace(&acme.program()));
    let helper = stopped.helper();
    stopped.assert_is_beside(helper);
    assert_contains(&field(helper, "Uid").unwrap(), "65534");
    stopped.finish();
}

#[test]
fn a_user_needs_no_root_for_a_plugin_and_a_process_of_their_own() {
    let acme = Acme::installed();
    let (program, copy) = (acme.program(), acme.workshop.path("acctrace"));
    Command::new("cp").arg(binary()).arg(&copy).run().with_status(0);
    lchown(&acme.folder, Some(NOBODY), None).unwrap();
    let mut session = acctrace_at(&copy, &["--break-on-launch", "scale", "--batch"]);
    session.args(["--ex", "print a[1]"]).env("ACCTRACE_PLUGINS", &acme.folder);
    let finished = session.uid(NOBODY).gid(NOBODY).current_dir("/").launching(&program, &[]).run();
    assert_contains(&finished.stdout, "2.5");
    assert_contains(&finished.with_status(0).stdout, RESULT);
}

#[test]
fn its_end_is_seen_and_brought_about_through_a_pid_namespace() {
    let acme = Acme::installed();
    let (program, container) = container_without(&acme);
    for (script, reason) in [("exit 7", "exit status: 7"), ("kill -ABRT $$", "SIGABRT")] {
        acme.write("acme-helper", &format!("#!/bin/sh\n{script}"));
        let mut stopped =
            Stopped::at("scale", acme.acctrace(&[]), &mut container.command(&program));
        assert_contains(&stopped.session.ask("print a[1]").to_string(), reason);
        stopped.finish();
    }
    acme.write("acme-helper", &format!("{}import time; time.sleep(600)", guides_helper()));
    let mut stopped = Stopped::at("scale", acme.acctrace(&[]), &mut container.command(&program));
    let helper = stopped.helper();
    stopped.finish();
    wait_until("the helper that would not leave is killed", || has_ended(helper));
}

#[test]
fn it_outlives_a_killed_acctrace_to_detach() {
    let acme = Acme::installed();
    let marks = acme.workshop.path("marks");
    make_folder(&marks, 0o777);
    let detach = format!("import time; time.sleep(0.3); open({:?}, 'w')", marks.join("detached"));
    acme.write("acme-helper", &format!("{}{detach}", guides_helper()));
    // The namespace must outlast its target.
    let mut target = in_a_user_namespace("sh".as_ref());
    target.args(["-c", r#""$0" "$@"; read end"#]).arg(acme.program());
    let mut stopped = Stopped::at("scale", acme.acctrace(&[]), &mut target);
    let helper = stopped.helper();
    nix::sys::signal::killpg(stopped.session.nix_pid(), Signal::SIGKILL).unwrap();
    wait_until("the helper ends", || has_ended(helper));
    assert!(marks.join("detached").exists());
    stopped.target.send("");
    stopped.finish();
}

#[test]
fn a_process_that_acctrace_does_not_hold_is_not_joined() {
    let other = Command::new("cat").start();
    let pid = format!("--pid={}", other.pid());
    let refused = acctrace(&["device-helper", "opencl", &pid]).run().with_status(1);
    assert_contains(&refused.stderr, "is not stopped any more");
}

/// The target's root is an empty folder: it has neither acctrace nor any C library.
#[test]
fn a_built_in_helper_needs_no_file_where_it_runs() {
    let workshop = Workshop::default();
    make_folder(&workshop.path("empty"), 0o755);
    let container = Container::start(&workshop);
    let script = "import ctypes, os, sys; ctypes.CDLL('libOpenCL.so.1'); os.chroot(sys.argv[1]); \
                  os.setgid(2345); os.setuid(1234); print('waiting', flush=True); input(); \
                  print('sum 24,')";
    let mut target = container.command("python3");
    let mut target = target.args(["-c", script]).arg(workshop.path("empty")).start();
    target.expect("waiting");
    let pid = innermost(target.pid());
    let mut session = acctrace(&["attach", &pid.to_string(), "--json"]).start();
    session.expect_record("stop");
    let mut stopped = Stopped { session, target, pid };
    let answer = stopped.session.ask("info devices");
    let helper = stopped.running_helper().unwrap_or_else(|| panic!("{answer}"));
    stopped.assert_is_beside(helper);
    assert_eq!(field(helper, "Name").unwrap(), "device-helper");
    assert_eq!(fs::read_dir(format!("/proc/{helper}/root")).unwrap().count(), 0);
    assert!(link(helper, "exe").to_str().unwrap().starts_with("/memfd:"));
    let mut files = descriptors(helper);
    files.retain(|kind| kind != "socket" && kind != "pipe");
    assert!(matches!(&files[..], [file] if file.ends_with(&format!("/{pid}/mem"))), "{files:?}");
    stopped.target.send("");
    stopped.finish();
}
