//! Which launches stop.

use std::process::Command;

use acctrace_tests::{
    CommandExt as _, Runtime, Service, acctrace, assert_contains, assert_stops_service_at_matmul,
    batch, binary,
};

use crate::built;

#[test]
fn a_running_service_stops_at_its_next_matmul() {
    let launch = assert_stops_service_at_matmul(Runtime::CudaStandIn, "matmul");
    assert_eq!((&launch["kernel"], &launch["name_source"]), (&"matmul".into(), &"memory".into()));
}

#[test]
fn continue_visits_every_match_and_nothing_else() {
    let (_workshop, steps) = built("steps");
    let kernels =
        ["_Z6matmulPf", "relu", ":again", "volta_sgemm_nn", ":again", "softmax", "Cijk_Ailk"];
    let run = batch("matmul", &["continue"; 9]).launching(&steps, &kernels).run().with_status(0);
    let stops = ["matmul(float*)", "volta_sgemm_nn", "volta_sgemm_nn", "Cijk_Ailk"];
    assert_eq!(run.each("stop", "/launch/kernel"), stops);
    assert_eq!(run.each("stop", "/reason")[1], "the matmul family includes *gemm*");
    assert_contains(&run.stderr, "the remaining --ex commands did not run");
}

#[test]
fn patterns_add_up() {
    let (_workshop, steps) = built("steps");
    let mut debugger = batch("name:matmul", &["continue"; 3]);
    debugger.args(["--break-on-launch", "=relu", "--break-on-launch", "re:^soft"]);
    let run = debugger.launching(&steps, &["sgemm", "relu6", "relu", "softmax", "my_matmul"]).run();
    assert_eq!(run.with_status(0).each("stop", "/pattern"), ["=relu", "re:^soft", "name:matmul"]);
}

#[test]
fn threads_that_match_at_once_each_get_their_stop() {
    let (_workshop, burst) = built("launch_burst");
    let run =
        batch("matmul", &["continue"; 60]).launching(&burst, &["16", "3"]).run().with_status(0);
    let tids: Vec<_> = run.each("stop", "/tid").iter().map(ToString::to_string).collect();
    assert_eq!(tids.len(), 48, "{}", run.stderr);
    assert!(tids.iter().all(|tid| tids.iter().filter(|other| *other == tid).count() == 3));
    assert!(run.each("stop", "/caller/function").iter().all(|function| function == "burst"));
}

#[test]
fn one_device_of_a_multi_device_launch_can_match() {
    let (_workshop, program) = built("cuda_entry_points");
    let run = batch("relu", &[]).launching(&program, &[]).run().with_status(0);
    assert_eq!(run.each("stop", "/launch/shared_bytes"), [43]);
}

#[test]
fn a_typo_is_answered_with_what_was_launched() {
    let (_workshop, program) = built("service");
    let service = Service::start(&program, &["1"]);
    let mut debugger = acctrace(&["--break-on-launch", "matmlu", "--json"]).on(&service).start();
    assert_contains(&debugger.expect_status("2 kernels seen"), "relu");
    assert_eq!(debugger.expect_status("nearest"), "acctrace:   nearest: matmul");

    service.assert_unharmed();
    let run = debugger.finish().with_status(1);
    assert_eq!(run.each("no_match", "/nearest/0").last().unwrap(), "matmul");
    assert_contains(&run.stderr, "nothing matched 'matmlu'");
}

#[test]
fn the_command_gives_its_exit_status() {
    let (_workshop, steps) = built("steps");
    let run =
        batch("matmul", &["bt"]).launching(&steps, &["matmul", ":exit=7"]).run().with_status(7);
    assert_eq!(run.each("exit", "/status"), [7]);
    batch("matmul", &[]).launching(&steps, &["matmul", ":abort"]).run().with_status(134);
    let run = batch("matmul", &[]).launching(&steps, &[":exit=0"]).run().with_status(0);
    assert_contains(&run.stderr, "nothing matched 'matmul': no kernel has been launched");
}

#[test]
fn under_sudo_the_command_runs_as_the_invoking_user() {
    let (_workshop, steps) = built("steps");
    let mut debugger = batch("matmul", &[]);
    debugger.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534")]);
    let run = debugger.launching(&steps, &[":whoami", "matmul"]).run().with_status(0);
    assert_contains(&run.stdout, "uid 65534 home /nonexistent");
    assert_eq!(run.each("stop", "/launch/kernel"), ["matmul"]);
}

#[test]
fn the_command_inherits_what_it_would_without_acctrace() {
    let script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n";
    for ignored in ["USR1", "PIPE HUP"] {
        let inherited = |wrapper: &str| {
            let line = format!("trap '' {ignored}; exec {wrapper} sh -c \"{script}\"");
            Command::new("sh")
                .args(["-c", &line])
                .env_remove("SUDO_UID")
                .run()
                .with_status(0)
                .stdout
        };
        assert_eq!(inherited(&format!("{} trace --", binary().display())), inherited(""));
    }
}

#[test]
fn the_demo_prefers_cuda_when_there_is_a_device() {
    let (workshop, _) = built("steps");
    let run = acctrace(&["demo", "--json"])
        .env("LD_LIBRARY_PATH", workshop.path(""))
        .run()
        .with_status(0);
    assert_eq!(run.each("stop", "/launch/api"), ["cuLaunchKernel"]);
    assert_contains(&run.stderr, "the demo's product is correct");
}
