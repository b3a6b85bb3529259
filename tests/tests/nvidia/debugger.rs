//! The real libcuda and libcudadebugger, as far as they go without a device. The program checks that
//! none of libcuda's debugger variables is left set.

use std::{fs, path::Path, process::Command};

use acctrace_tests::{
    CommandExt as _, Finished, NVIDIA_DRIVERS, OLDEST_NVIDIA_DRIVER, Runtime, Workshop,
    assert_contains, batch, nvidia_folder,
};

const WORKING: [&str; 2] = [OLDEST_NVIDIA_DRIVER, NVIDIA_DRIVERS[0]];
const NO_DEVICE: &str = "no CUDA device is available to the process; check nvidia-smi";
const UNTOUCHED: &str = "no engine is loaded";

fn entering(program: &Path, options: &[&str]) -> Command {
    let mut command = batch("*", &["enter", "info kernels", "bt"]);
    command.args(options).launching(program, &[]);
    command
}

/// Both commands that need the device give the reason, and the host stays usable.
#[track_caller]
fn refused(command: &mut Command, reason: &str) -> Finished {
    let run = command.run().with_status(0);
    let errors = run.each("result", "/error");
    errors[..2].iter().for_each(|error| assert_contains(error.as_str().unwrap(), reason));
    assert!(errors[2].is_null(), "{errors:?}");
    run
}

#[test]
fn no_device_is_found_before_the_process_is_touched() {
    for driver in WORKING {
        let workshop = Workshop::default();
        let program = workshop.program("device/no_device", Runtime::Nvidia(driver));
        assert_contains(&refused(&mut entering(&program, &[]), NO_DEVICE).stdout, UNTOUCHED);
    }
}

#[test]
fn a_start_under_the_debugger_finds_no_device() {
    for driver in WORKING {
        let workshop = Workshop::default();
        let program = workshop.program("device/no_device", Runtime::Nvidia(driver));
        let run = batch("*", &["bt"]).arg("--device-debug").launching(&program, &[]).run();
        let run = run.with_status(0);
        assert_contains(&run.stderr, &format!("not attached from the start: {NO_DEVICE}"));
        assert_contains(&run.stdout, UNTOUCHED);
    }
}

/// With a file open that has a GPU's name, the attach goes on until the driver itself gives up.
#[test]
fn an_attach_that_fails_in_the_driver_is_undone() {
    let script =
        "mount -t tmpfs none /dev && touch /dev/null /dev/nvidia0 && exec \"$@\" 9</dev/nvidia0";
    for driver in WORKING {
        let workshop = Workshop::default();
        let program = workshop.program("device/no_device", Runtime::Nvidia(driver));
        let mut command = batch("*", &["enter", "info kernels", "bt"]);
        command.args(["--", "unshare", "--mount", "sh", "-c", script, "sh"]).arg(program);
        let run = refused(command.env("ACCTRACE_HELPER_LOG", workshop.path("log")), NO_DEVICE);
        // Only the path that acctrace gives it leads the driver to this library.
        assert_contains(&run.stdout, "the engine is loaded");
        let log = fs::read_to_string(workshop.path("log")).unwrap();
        assert_contains(&log, r#""name":"cudbgApiAttach""#);
        assert_contains(&log, r#""name":"initialize","result":39"#);
    }
}

#[test]
fn a_library_that_aborts_when_loaded_is_kept_out() {
    let workshop = Workshop::default();
    let program = workshop.program("device/no_device", Runtime::Nvidia(NVIDIA_DRIVERS[1]));
    for options in [&[][..], &["--device-debug"]] {
        let reason = "libcudadebugger.so.1 crashes when it is loaded (signal: 6 (SIGABRT)";
        let run = refused(&mut entering(&program, options), reason);
        assert_contains(&run.stdout, "libprotobuf");
        assert_contains(&run.stdout, UNTOUCHED);
    }
}

#[test]
fn the_library_of_another_driver_is_named() {
    let workshop = Workshop::default();
    let program = workshop.program("device/no_device", Runtime::Nvidia(NVIDIA_DRIVERS[0]));
    let older = nvidia_folder(OLDEST_NVIDIA_DRIVER).join("cuda-compat/libcudadebugger.so.1");
    std::os::unix::fs::symlink(older, workshop.path("libcudadebugger.so.1")).unwrap();
    let mut command = entering(&program, &[]);
    command.env("LD_LIBRARY_PATH", workshop.path(""));
    let run = refused(&mut command, "the versions do not match: libcuda is 590.48.01, and ");
    assert_contains(&run.stdout, "libcudadebugger.so.1 is 575.57.08; install");
    assert_contains(&run.stdout, UNTOUCHED);
}
