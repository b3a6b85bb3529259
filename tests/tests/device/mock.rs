//! The mock accelerator, as an outside plugin. Nothing here runs on hardware.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Mock, assert_contains, wait_until};
use nix::sys::signal::Signal;

#[test]
fn the_programs_are_right_without_a_debugger() {
    let mock = Mock::default();
    let run = |mode| Command::new(&mock.program).args(mock.arguments(mode)).run().with_status(0);
    for mode in ["matmul", "refused", "reload", "reduce", "diverge", "wide"] {
        assert_contains(&run(mode).stdout, &format!("{mode} is right"));
    }
    assert_contains(&run("fault").stdout, "in fault, block [2, 0, 0], thread [37, 0, 0]");
}

#[test]
fn the_device_ends_with_its_program() {
    let mock = Mock::default();
    let mut service = mock.service();
    service.assert_running();
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", service.pid()));
    let executable = format!("/proc/{}/exe", children.unwrap().trim());
    assert!(fs::read_link(&executable).unwrap().ends_with("mockacc-helper"));
    service.signal(Signal::SIGKILL);
    wait_until("the device has ended", || fs::read_link(&executable).is_err());
}
