//! `enter`, `--device-debug`, and kernels without debug information.

use super::*;

#[test]
fn enter_passes_earlier_launches_of_the_same_code() {
    for settings in [&[][..], &[BASIC]] {
        let steps = "sums,1 twin sums,2 twin sums,3 sums,4";
        let mut session = Session::at_launch(&["--device-debug"], settings, steps);
        (0..2).for_each(|_| drop(session.run("continue")));
        session.enter();
        assert_eq!(session.print("n"), "3");
        session.finish();
    }
}

#[test]
fn code_from_the_cache_is_entered_and_still_has_its_source() {
    let bench = Bench::new();
    for options in [&[][..], &["--device-debug"], &["--device-debug"]] {
        let mut prompt = bench.launch(options, &[], "sums,3");
        let stop = prompt.run("enter");
        let has_source = stop["source_line"].as_str().is_some_and(|it| it.contains("sums begins"));
        assert_eq!((stop["cause"].as_str(), has_source), (Some("entered"), !options.is_empty()));
        assert_contains(&prompt.run_out(), "all is right");
    }
}

#[test]
fn optimised_code_has_its_block_registers_and_a_hint() {
    let mut session = Session::at_launch(&[], &[], "shapes,3,4,3,2");
    session.enter();
    assert_contains(&session.stop.to_string(), "--device-debug");
    session.expect_status("work-items run merged");
    for command in ["break :4", "list"] {
        assert_contains(&session.error(command), "--device-debug");
    }
    assert_eq!(session.states(), [("active".into(), 24)]);
    assert_eq!(session.print("*((int **)$rdi)[1]"), "3");
    assert_eq!(session.print("((int *)arg0)"), session.print("**(int ***)$rdi"));
    // Far enough for the frame to be set up, with no unwind table to describe it.
    session.go("stepi 20", "step");
    session.ok("break *$pc block 2,0,1");
    session.go("continue", "breakpoint");
    assert_eq!(session.place().0, [2, 0, 1]);
    session.finish();
}

#[test]
fn optimised_code_with_debug_information_shows_no_other_work_items_value() {
    let mut session = Session::at_launch(&[], &[("POCL_EXTRA_BUILD_FLAGS", "-g")], "sums,3");
    session.enter();
    session.go("stepi 20", "step");
    let shown = session.ask("print me");
    assert!(shown["ok"] == false || shown["text"].as_str().unwrap().contains('<'), "{shown}");
    session.finish();
}

#[test]
fn code_for_any_block_size_has_lines_and_work_items() {
    let mut session = Session::entered_with(&[("POCL_WORK_GROUP_SPECIALIZATION", "0")], "maybe,3");
    assert_contains(&session.text("info args"), "n = <");
    session.break_at("maybe ends", "thread 2,1");
    assert_eq!(session.all_stops(), [([0, 0, 0], [2, 1, 0]), ([1, 0, 0], [2, 1, 0])]);
}

#[test]
fn a_launch_that_fails_is_not_entered() {
    let mut session = Session::at_launch(&["--device-debug"], &[], "shapes,3,4096,2,1");
    session.go("enter", "error");
    assert_contains(&session.stop.to_string(), "failed with CL_INVALID_WORK_GROUP_SIZE");
    session.send("continue");
    session.prompt.0.finish().with_status(1);
}

#[test]
fn device_debug_keeps_the_users_own_settings() {
    let mut command = acctrace(&["--break-on-launch", "none", "--device-debug"]);
    command.env("POCL_EXTRA_BUILD_FLAGS", "-DMINE").env("POCL_WORK_GROUP_METHOD", "loopvec");
    let output = command.launching("env".as_ref(), &[]).run().stdout;
    assert_contains(
        &output,
        "POCL_EXTRA_BUILD_FLAGS=-DMINE -g -cl-opt-disable -cl-kernel-arg-info\n",
    );
    assert_contains(&output, "POCL_WORK_GROUP_METHOD=loopvec\n");
    assert_contains(&output, "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES=1\n");
}

#[test]
fn device_debug_cannot_change_a_running_process() {
    let sleeper = Command::new("cat").start();
    let refusal = acctrace(&["--break-on-launch", "none", "--device-debug"]).on(&sleeper).run();
    assert_contains(&refusal.with_status(1).stderr, "POCL_EXTRA_BUILD_FLAGS='-g -cl-opt-disable");
}

#[test]
fn pyopencl_is_debugged_although_it_has_cached_optimised_code() {
    let (bench, script) = (Bench::new(), program_source("device/pocl.py"));
    let (python, cache) = (std::path::Path::new("/usr/bin/python3"), bench.workshop.path("python"));
    let mut plain = Command::new(python);
    bench.prepare(&mut plain).env("XDG_CACHE_HOME", &cache).arg(&script).run().with_status(0);

    let mut command = acctrace(&["--break-on-launch", "sums", "--json", "--device-debug"]);
    bench.prepare(&mut command).env("XDG_CACHE_HOME", &cache);
    let prompt = Prompt::at_first_stop(command.launching(python, &[script.to_str().unwrap()]));
    let mut session = Session { prompt, stop: Value::Null, _bench: bench };
    session.enter();
    session.run_to("sums ends", "block 1 thread 6");
    assert_eq!([session.print("first"), session.print("next")], ["116", "150"]);
    session.ok("target host");
    assert_contains(&session.text("bt"), "pocl.py");
    session.finish();
}
