//! Reading device memory at a launch stop, through calls in the stopped process.

use std::{fs, process::Command, thread, time::Duration};

use acctrace_tests::{
    CommandExt as _, Prompt, Random, Runtime, Service, Workshop, acctrace, assert_contains, line_of,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

const STAND_INS: [Runtime; 2] = [Runtime::CudaStandIn, Runtime::HipStandIn];
const STILL_WRITING: &str = "may still be writing";
const OTHERS_RAN: &str = "ran for a moment";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Probes {
    Bpf,
    Ptrace,
}

const BOTH: [Probes; 2] = [Probes::Bpf, Probes::Ptrace];

fn debugger(probes: Probes, options: &[&str]) -> Command {
    let mut command = acctrace(&["--break-on-launch", "matmul", "--json"]);
    command.args(options).envs((probes == Probes::Ptrace).then_some(("ACCTRACE_NO_BPF", "1")));
    command
}

fn on_pocl(workshop: &Workshop, probes: Probes, case: &[&str]) -> Prompt {
    let program = workshop.program_with("device/opencl_inputs", Runtime::Pocl, &["-O0"]);
    Prompt::at_first_stop(debugger(probes, &[]).launching(&program, case))
}

/// The value, and the note on it.
#[track_caller]
fn noted(prompt: &mut Prompt, expression: &str) -> (String, String) {
    let result = prompt.ok(&format!("print {expression}"));
    let text = |key: &str| result["value"][key].as_str().unwrap_or_default().to_owned();
    (text("value"), text("note"))
}

/// A slow machine takes several looks.
#[track_caller]
fn settled(prompt: &mut Prompt, expression: &str) -> String {
    let mut value = None;
    acctrace_tests::wait_until("earlier work is done", || {
        let result = prompt.ask(&format!("print {expression}"));
        value = result["value"]["value"].as_str().map(String::from);
        value.is_some() && result["value"]["note"].is_null()
    });
    value.unwrap()
}

struct Scene {
    workshop: Workshop,
    program: Service,
    prompt: Prompt,
}

impl Scene {
    fn new(runtime: Runtime, case: &str, mut debugger: Command) -> Self {
        let workshop = Workshop::default();
        let (path, file) = (workshop.program("device/stream_inputs", runtime), workshop.path("go"));
        let mut program = Service::start(&path, &[case, file.to_str().unwrap()]);
        let mut prompt = Prompt(debugger.on(&program).start());
        prompt.expect_record("ready");
        program.send("");
        prompt.expect_record("stop");
        Self { workshop, program, prompt }
    }

    fn of(runtime: Runtime, case: &str) -> Self {
        Self::new(runtime, case, debugger(Probes::Bpf, &[]))
    }

    /// In the middle of a call that lasts until `let_call_end`.
    fn copying(debugger: Command) -> Self {
        let mut scene = Self::new(Runtime::CudaStandIn, "slow", debugger);
        scene.prompt.send("print arg0[5]");
        scene.program.expect("copying");
        scene
    }

    fn let_call_end(&self) {
        fs::write(self.workshop.path("go"), "").unwrap();
    }

    #[track_caller]
    fn assert_ends(&mut self, how: &str) {
        assert_contains(&self.program.finish().with_status(0).stdout, how);
    }

    #[track_caller]
    fn assert_nothing_is_left(mut self) {
        self.prompt.send("detach");
        self.assert_ends("with nothing left");
        assert!(!self.prompt.finish().with_status(0).stderr.contains(OTHERS_RAN));
    }
}

#[test]
fn each_kind_of_opencl_memory_is_read_or_refused() {
    let workshop = Workshop::default();
    for probes in BOTH {
        let mut prompt = on_pocl(&workshop, probes, &[]);
        let fifths =
            ["a", "part", "hidden", "svm"].map(|name| settled(&mut prompt, &format!("{name}[5]")));
        assert_eq!(fifths, ["5", "261", "2005", "3005"]);
        assert_eq!(prompt.print("a[5242879]"), "5242879");
        assert_contains(&prompt.error("print part[100]"), "400");
        assert_contains(&prompt.error("print nothing[0]"), "null");
        prompt.error("stats image");
        prompt.error("stats stray");

        let file = workshop.path(&format!("{probes:?}.npy"));
        prompt.ok(&format!("dump a {}", file.display()));
        let expected: Vec<u8> = (0..5 << 20).flat_map(|each| (each as f32).to_le_bytes()).collect();
        assert!(fs::read(file).unwrap().ends_with(&expected));
        assert_contains(&prompt.run_out(), "the sum is right");
    }
}

#[test]
fn the_stop_works_as_before_after_a_read() {
    let workshop = Workshop::default();
    for probes in BOTH {
        let mut prompt = on_pocl(&workshop, probes, &[]);
        let look = |prompt: &mut Prompt| {
            ["bt", "info registers", "info launch"].map(|each| prompt.text(each))
        };
        let before = look(&mut prompt);
        assert_eq!(settled(&mut prompt, "a[5]"), "5");
        assert_eq!(look(&mut prompt), before);
        assert!(!prompt.text("info threads").contains("running"));
        assert_eq!(prompt.run("finish")["returned"], "CL_SUCCESS (0)");
        let line = line_of("device/opencl_inputs.c", "/* after the launch");
        assert_eq!(prompt.run("next")["frame"]["line"], line);
        assert_contains(&prompt.run_out(), "the sum is right");
    }
}

#[test]
fn a_read_follows_what_the_launch_will_wait_for() {
    let workshop = Workshop::default();
    for (probes, case) in
        [(Probes::Bpf, "pending"), (Probes::Bpf, "listed"), (Probes::Ptrace, "pending")]
    {
        let mut prompt = on_pocl(&workshop, probes, &[case]);
        assert_eq!(settled(&mut prompt, "a[5]"), "7", "{case}");
        assert_contains(&prompt.run_out(), "the sum is right");
    }
}

#[test]
fn a_blocked_queue_is_read_past() {
    let workshop = Workshop::default();
    let mut prompt = on_pocl(&workshop, Probes::Bpf, &["blocked"]);
    for (expression, expected) in [("part[5]", "261"), ("hidden[5]", "2005"), ("a[5]", "5")] {
        let (value, note) = noted(&mut prompt, expression);
        assert_eq!(value, expected);
        assert_contains(&note, STILL_WRITING);
    }
    assert_contains(&prompt.run_out(), "the sum is right");
}

#[test]
fn a_busy_service_is_read_at_each_stop() {
    let workshop = Workshop::default();
    let mut service = Service::start(&workshop.program("service", Runtime::Pocl), &["4"]);
    for (probes, extent) in
        [(Probes::Bpf, "process"), (Probes::Ptrace, "process"), (Probes::Bpf, "thread")]
    {
        let mut prompt = Prompt::at_first_stop(debugger(probes, &["--stop", extent]).on(&service));
        for _ in 0..6 {
            // The first stop may be too early to have seen the argument being set.
            prompt.run("continue");
            assert_eq!(settled(&mut prompt, "count[0]"), "0");
            assert_eq!(service.all_threads_are('t'), extent == "process");
        }
        prompt.send("detach");
        prompt.finish().with_status(0);
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn a_service_survives_sigkill_during_reads() {
    let workshop = Workshop::default();
    let mut service = Service::start(&workshop.program("service", Runtime::Pocl), &["2"]);
    let mut random = Random(5);
    for probes in BOTH.repeat(6) {
        let mut prompt = Prompt::at_first_stop(debugger(probes, &[]).on(&service));
        prompt.run("continue");
        assert_eq!(settled(&mut prompt, "count[0]"), "0");
        prompt.send(&"print count[0]\n".repeat(200));
        thread::sleep(Duration::from_micros(random.below(30_000) as u64));
        prompt.signal(Signal::SIGKILL);
        prompt.wait();
        acctrace_tests::wait_until("the warden has left", || !service.is_traced());
        service.assert_running();
    }
    service.assert_unharmed();
}

#[test]
fn a_pointer_is_read_to_the_end_of_its_allocation() {
    for (runtime, probes) in
        STAND_INS.into_iter().flat_map(|each| BOTH.map(|probes| (each, probes)))
    {
        let mut scene = Scene::new(runtime, "plain", debugger(probes, &[]));
        assert_eq!(noted(&mut scene.prompt, "arg0[5]"), ("29".into(), String::new()));
        assert_eq!(scene.prompt.print("arg0[999]"), "1023");
        assert_contains(&scene.prompt.error("print arg0[1000]"), "4000");
        assert_contains(&scene.prompt.error("print arg1[0]"), "no allocation");
        scene.assert_nothing_is_left();
    }
}

#[test]
fn an_extent_goes_through_all_chunks_and_is_never_endless() {
    let mut scene = Scene::of(Runtime::CudaStandIn, "chunks");
    assert_eq!(scene.prompt.ok("stats arg0")["value"]["count"], 1000);
    scene.assert_nothing_is_left();
    let mut scene = Scene::of(Runtime::HipStandIn, "arena");
    assert_contains(&scene.prompt.error("stats arg1"), "does not know the end");
    scene.assert_nothing_is_left();
}

#[test]
fn a_runtime_that_tells_of_no_stream_during_a_capture_is_read_in_doubt() {
    let mut scene = Scene::of(Runtime::HipStandIn, "no_queries");
    let (value, note) = noted(&mut scene.prompt, "arg0[5]");
    assert_eq!(value, "29");
    assert_contains(&note, STILL_WRITING);
    scene.assert_nothing_is_left();
}

#[test]
fn streams_and_captures_are_respected() {
    let cases = [
        ("pending", "7", None),
        ("endless", "29", Some(STILL_WRITING)),
        ("elsewhere", "29", None),
        ("capture", "29", Some("captured into a graph")),
        ("other_capture", "29", None),
    ];
    let all = STAND_INS.into_iter().flat_map(|runtime| cases.map(|case| (runtime, case)));
    for (runtime, (case, expected, doubt)) in
        all.chain([(Runtime::CudaStandIn, ("per_thread", "7", None))])
    {
        let mut scene = Scene::of(runtime, case);
        assert_eq!(
            match doubt {
                None => settled(&mut scene.prompt, "arg0[5]"),
                Some(doubt) => {
                    let (value, note) = noted(&mut scene.prompt, "arg0[5]");
                    assert_contains(&note, doubt);
                    value
                }
            },
            expected,
            "{case}"
        );
        scene.assert_nothing_is_left();
    }
}

#[test]
fn a_condition_finds_the_nan_that_earlier_work_is_about_to_store() {
    for (runtime, probes) in STAND_INS.into_iter().zip(BOTH) {
        let mut scene = Scene::new(runtime, "nan", debugger(probes, &["--if", "has_nan(arg0)"]));
        assert_eq!(scene.prompt.print("arg0[0]"), "20");
        let stats = scene.prompt.ok("stats arg0")["value"].take();
        assert_eq!((&stats["count"], &stats["nan"]["count"]), (&1000.into(), &1.into()));
        scene.assert_nothing_is_left();
    }
}

#[test]
fn a_runtime_in_no_state_to_be_read_is_left_as_it_is() {
    for (runtime, case, reason) in [
        (Runtime::CudaStandIn, "sticky", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        (Runtime::HipStandIn, "sticky", "hipErrorIllegalAddress"),
        (Runtime::CudaStandIn, "no_context", "no current context"),
        (Runtime::HipStandIn, "last_error", "would hide from the program"),
    ] {
        let mut scene = Scene::of(runtime, case);
        assert_contains(&scene.prompt.error("print arg0[5]"), reason);
        scene.assert_nothing_is_left();
    }
}

#[test]
fn a_thread_with_the_lock_runs_and_its_launch_keeps_its_turn() {
    for probes in BOTH {
        let mut scene = Scene::new(Runtime::CudaStandIn, "locked", debugger(probes, &[]));
        assert_contains(&scene.prompt.text("thread apply 2 bt"), "sleep");
        assert_eq!(scene.prompt.print("arg0[5]"), "29");
        scene.prompt.expect_status(OTHERS_RAN);
        assert!(scene.program.all_threads_are('t'));
        assert!(!scene.prompt.text("thread apply 2 bt").contains("sleep"));
        assert_ne!(scene.prompt.run("continue")["tid"], scene.program.pid());
        assert_eq!(scene.prompt.print("arg0[6]"), "30");
        scene.prompt.send("detach");
        scene.assert_ends("done");
    }
}

#[test]
fn a_thread_that_is_lent_misses_no_breakpoint() {
    let mut scene = Scene::of(Runtime::CudaStandIn, "locked");
    scene.prompt.ok("break launch");
    assert_eq!(scene.prompt.print("arg0[5]"), "29");
    let stop = scene.prompt.run("continue");
    assert_eq!(stop["cause"], "breakpoint");
    assert_ne!(stop["tid"], scene.program.pid());
    scene.prompt.send("detach");
    scene.assert_ends("done");
}

#[test]
fn the_probes_overlook_a_call() {
    for probes in BOTH {
        let mut scene = Scene::new(Runtime::CudaStandIn, "launching", debugger(probes, &[]));
        assert_eq!(scene.prompt.print("arg0[5]"), "29");
        scene.prompt.ok("continue");
        scene.assert_ends("with nothing left");
        assert_eq!(scene.prompt.finish().with_status(0).each("stop", "/tid").len(), 1);
    }
}

#[test]
fn a_call_that_crashes_is_undone() {
    let mut scene = Scene::of(Runtime::CudaStandIn, "crash");
    assert_contains(&scene.prompt.error("print arg0[5]"), "crashed with SIGSEGV");
    assert_contains(&scene.prompt.text("bt"), "main");
    scene.prompt.send("detach");
    scene.assert_ends("done");
}

#[test]
fn a_call_that_waits_is_left_to_finish() {
    for (probes, leave) in
        [(Probes::Bpf, "continue"), (Probes::Ptrace, "continue"), (Probes::Ptrace, "detach")]
    {
        let mut scene = Scene::copying(debugger(probes, &[]));
        let result = scene.prompt.expect_record("result");
        assert_contains(result["error"].as_str().unwrap(), "left to finish");
        assert_contains(&scene.prompt.error("print arg0[6]"), "left to finish");
        assert_contains(&scene.prompt.text("info threads"), "running");
        scene.prompt.ok(leave);
        if leave == "detach" {
            acctrace_tests::wait_until("the warden has left", || !scene.program.is_traced());
        }
        scene.let_call_end();
        scene.assert_ends("with something left");
    }
}

#[test]
fn a_call_outlasts_the_time_limit() {
    for probes in BOTH {
        let mut scene = Scene::copying(debugger(probes, &["--max-stop", "3s"]));
        scene.prompt.wait();
        scene.let_call_end();
        scene.assert_ends("done");
    }
}

#[test]
fn a_call_outlasts_acctrace_and_its_warden() {
    for (probes, kills_warden) in
        [(Probes::Bpf, true), (Probes::Bpf, false), (Probes::Ptrace, false)]
    {
        let mut scene = Scene::copying(debugger(probes, &[]));
        let warden = scene.program.thread_status("TracerPid")[0].parse().unwrap();
        scene.prompt.signal(Signal::SIGKILL);
        if kills_warden {
            kill(Pid::from_raw(warden), Signal::SIGKILL).unwrap();
        }
        scene.prompt.wait();
        scene.let_call_end();
        scene.assert_ends("done");
    }
}
