//! Each way in, and each way out.

use std::{fs, process::Command};

use acctrace_tests::{
    CommandExt as _, Container, CudaGpu, Prompt, Service, acctrace, assert_contains, wait_until,
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{at_launch, at_launch_of, breaking, calls, detach, enter, events, line, service};

const AT_START: &str = "started under a debugger";
const BY_FD: &str = "attached by fd";
const BY_CALL: &str = "attached by a call";

#[test]
fn every_driver_is_attached_late_and_again() {
    for (driver, how) in [(575, BY_CALL), (580, BY_CALL), (590, BY_FD), (595, BY_FD)] {
        let gpu = CudaGpu::new(driver, &[]);
        let mut service = service(&gpu);
        for _ in 0..2 {
            let mut prompt = at_launch_of(&service);
            assert_eq!(enter(&mut prompt)["frame"]["function"], "matmul");
            assert_eq!(prompt.print("n"), "16");
            prompt.ok("break product");
            assert_eq!(prompt.run("continue")["frame"]["line"], line("in product"));
            detach(prompt);
            service.assert_running();
        }
        service.assert_unharmed();
        assert_eq!(events(&gpu), [how, "detached", how, "detached"], "driver {driver}");
    }
}

#[test]
fn a_command_starts_under_the_debugger() {
    for (driver, settings) in [(575, &[][..]), (595, &["eager"])] {
        let gpu = CudaGpu::new(driver, settings);
        let mut prompt = at_launch(&gpu, "matmul", "matmul", &["--device-debug"]);
        assert_eq!(events(&gpu), [AT_START]);
        enter(&mut prompt);
        detach(prompt);
        assert_eq!(events(&gpu)[1..], ["detached"]);
        assert_eq!(calls(&gpu, "suspendAllDevices").is_empty(), driver < 595);
        assert_eq!(calls(&gpu, "resumeDevice").is_empty(), driver >= 595);
    }
}

/// A shell runs its last command in its own process, and any other in a child.
#[test]
fn a_program_behind_a_shell_is_attached() {
    for (script, how) in [("exec \"$@\"", AT_START), ("\"$@\" && true", BY_FD)] {
        let gpu = CudaGpu::default();
        let mut command = breaking("matmul", &["--device-debug", "--", "sh", "-c", script, "sh"]);
        let mut prompt =
            Prompt::at_first_stop(command.args([&gpu.program, &gpu.kernels]).arg("matmul"));
        enter(&mut prompt);
        assert_eq!(prompt.print("n"), "16");
        assert_contains(&prompt.run_out(), "matmul is right");
        assert_eq!(events(&gpu)[0], how);
    }
}

#[test]
fn a_parent_that_has_initialised_is_left_for_the_child_that_launches() {
    let gpu = CudaGpu::default();
    let mut prompt = at_launch(&gpu, "matmul", "parent", &["--device-debug"]);
    enter(&mut prompt);
    assert_eq!(prompt.print("n"), "16");
    assert_contains(&prompt.run_out(), "parent is right");
    assert_eq!(events(&gpu)[..3], [AT_START, "finalized without cudbgApiDetach", BY_FD]);
}

#[test]
fn an_older_driver_that_waits_for_the_flag_is_given_it() {
    let gpu = CudaGpu::new(580, &["flag_first"]);
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    enter(&mut prompt);
    detach(prompt);
    assert_eq!(events(&gpu), [BY_CALL, "detached"]);
}

#[test]
fn a_thread_in_the_loader_is_not_made_to_call() {
    let gpu = CudaGpu::new(580, &[]);
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    prompt.ok("tbreak __tls_get_addr");
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    assert_contains(&prompt.error("info kernels"), "the thread is in the dynamic loader");
    detach(prompt);
    assert_eq!(gpu.notes(), "");
}

#[test]
fn a_thread_in_the_allocator_is_not_made_to_call() {
    let gpu = CudaGpu::new(580, &[]);
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    prompt.ok("tbreak malloc");
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    assert_contains(
        &prompt.error("info kernels"),
        "cannot be called while the thread is in malloc",
    );
    assert_eq!(gpu.notes(), "");
    prompt.run("finish");
    prompt.ok("info kernels");
    detach(prompt);
    assert_eq!(events(&gpu), [BY_CALL, "detached"]);
}

#[test]
fn a_busy_driver_is_asked_again() {
    let gpu = CudaGpu::new(580, &["busy=2"]);
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    enter(&mut prompt);
    assert_eq!(events(&gpu), ["too busy to attach", "too busy to attach", BY_CALL]);
    assert_contains(&prompt.run_out(), "matmul is right");
}

#[test]
fn a_driver_that_stays_busy_leaves_the_program_and_its_memory() {
    let gpu = CudaGpu::new(580, &["busy=1000"]);
    let mut prompt = at_launch(&gpu, "matmul", "matmul", &[]);
    assert_contains(&prompt.error("enter"), "the driver refuses the attach, as it does under MPS");
    assert_eq!(prompt.print("a[5]"), "2.5");
    assert_contains(&prompt.run_out(), "matmul is right");
    assert!(events(&gpu).iter().all(|event| event == "too busy to attach"));
}

#[test]
fn a_process_is_attached_away_from_any_launch() {
    for (driver, no_bpf) in [(580, None), (590, None), (590, Some(("ACCTRACE_NO_BPF", "1")))] {
        let gpu = CudaGpu::new(driver, &[]);
        let service = service(&gpu);
        let mut prompt = Prompt::at_first_stop(breaking("matmul", &[]).envs(no_bpf).on(&service));
        prompt.all_ok(&["delete", "tbreak poll"]);
        assert_eq!(prompt.run("continue")["cause"], "breakpoint");
        prompt.ok("break product block 1,1 thread 2,3");
        assert_eq!(prompt.run("continue")["target"], "device");
        assert_eq!(prompt.print("threadIdx.y"), "3");
        detach(prompt);
        service.assert_unharmed();
        assert_eq!(events(&gpu).last().unwrap(), "detached");
    }
}

/// The engine names the launching thread by its number in there.
#[test]
fn a_launch_in_a_container_is_entered() {
    let gpu = CudaGpu::default();
    let container = Container::start(gpu.workshop());
    let mut program = container.command(&gpu.program).arg(&gpu.kernels).arg("service").start();
    program.expect("ready");
    let mut prompt =
        Prompt::at_first_stop(&mut breaking("matmul", &["--container", &container.id]));
    enter(&mut prompt);
    assert_eq!(prompt.print("a[5]"), "2.5");
    prompt.ok(&format!("device-core {}", gpu.path("core").display()));
    detach(prompt);
    program.send("ping");
    program.expect("pong");
    program.finish().with_status(0);
}

fn flag_of(service: &Service, gpu: &CudaGpu, name: &str) -> u32 {
    let symbols = Command::new("nm").arg("-D").arg(gpu.path("libcuda.so.1")).run().stdout;
    let maps = fs::read_to_string(format!("/proc/{}/maps", service.pid())).unwrap();
    let start = |text: &str, part: &str| {
        let line = text.lines().find(|line| line.ends_with(part)).unwrap();
        u64::from_str_radix(line.split([' ', '-']).next().unwrap(), 16).unwrap()
    };
    let (memory, mut bytes) = (fs::File::open(format!("/proc/{}/mem", service.pid())), [0; 4]);
    let address = start(&maps, "/libcuda.so.1") + start(&symbols, name);
    std::os::unix::fs::FileExt::read_exact_at(&memory.unwrap(), &mut bytes, address).unwrap();
    u32::from_le_bytes(bytes)
}

#[test]
fn the_helper_clears_the_flags_after_acctrace_is_ended() {
    let gpu = CudaGpu::default();
    let mut service = service(&gpu);
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let mut prompt = at_launch_of(&service);
        enter(&mut prompt);
        prompt.ok("break product");
        let helper = flag_of(&service, &gpu, "cudbgApiClientPid");
        assert_eq!(flag_of(&service, &gpu, "cudbgIpcFlag"), 1);
        // As when a whole service is stopped.
        kill(Pid::from_raw(helper as i32), Signal::SIGTERM).unwrap();
        prompt.signal(signal);
        prompt.wait();
        wait_until("the helper is done", || flag_of(&service, &gpu, "cudbgApiClientPid") == 0);
        for name in ["cudbgIpcFlag", "cudbgDebuggerInitialized", "cudbgDebuggerCapabilities"] {
            assert_eq!(flag_of(&service, &gpu, name), 0, "{name}");
        }
        wait_until("the service is let go", || !service.is_traced());
        service.assert_running();
    }
    service.assert_unharmed();
    assert!(!events(&gpu).iter().any(|event| event.contains("died")), "{}", gpu.notes());
}

#[test]
fn the_session_of_a_killed_helper_is_ended_before_the_process_is_let_go() {
    let gpu = CudaGpu::default();
    let service = service(&gpu);
    let mut command = breaking("matmul", &[]);
    let mut prompt =
        Prompt::at_first_stop(command.env("ACCTRACE_HELPER_LOG", gpu.path("log")).on(&service));
    enter(&mut prompt);
    prompt.ok("break product");
    assert_eq!(prompt.run("continue")["cause"], "breakpoint");
    let helper = flag_of(&service, &gpu, "cudbgApiClientPid");
    kill(Pid::from_raw(helper as i32), Signal::SIGKILL).unwrap();
    let removals = calls(&gpu, "unsetBreakpoint").len();
    assert_contains(&prompt.error("info registers"), "SIGKILL");
    detach(prompt);
    assert_eq!(calls(&gpu, "unsetBreakpoint").len(), removals + 1);
    assert_eq!(flag_of(&service, &gpu, "cudbgIpcFlag"), 0);
    service.assert_unharmed();
    assert_eq!(events(&gpu), [BY_FD, "the client died", BY_FD, "detached"]);
}

#[test]
fn a_session_of_which_nothing_is_left_is_ended_by_the_next() {
    let gpu = CudaGpu::default();
    let service = service(&gpu);
    let mut prompt = at_launch_of(&service);
    enter(&mut prompt);
    let helper = flag_of(&service, &gpu, "cudbgApiClientPid");
    prompt.signal(Signal::SIGSTOP);
    wait_until("acctrace is suspended", || prompt.all_threads_are('T'));
    kill(Pid::from_raw(helper as i32), Signal::SIGKILL).unwrap();
    prompt.signal(Signal::SIGKILL);
    prompt.wait();
    wait_until("the service is let go", || !service.is_traced());
    assert_eq!(flag_of(&service, &gpu, "cudbgIpcFlag"), 1);

    let mut prompt = at_launch_of(&service);
    assert_eq!(prompt.print("((float *)arg0)[5]"), "2.5");
    assert_eq!(prompt.run("continue")["cause"], "launch");
    detach(prompt);
    assert_eq!(flag_of(&service, &gpu, "cudbgIpcFlag"), 0);
    service.assert_unharmed();
    assert_eq!(events(&gpu), [BY_FD, "the client died", BY_FD, "detached"]);
}

#[test]
fn a_saved_core_opens_at_the_same_state() {
    let gpu = CudaGpu::default();
    let (core, temporary) = (gpu.path("core"), gpu.path("temporary"));
    fs::create_dir(&temporary).unwrap();
    let mut command = breaking("matmul", &[]);
    command.env("TMPDIR", &temporary).env("ACCTRACE_HELPER_LOG", gpu.path("log"));
    let mut live = Prompt::at_first_stop(crate::launching(&mut command, &gpu, "matmul"));
    live.ok("tbreak product block 1,0 thread 2,3 if x > 24");
    live.run("continue");
    let commands = ["bt", "info args", "info registers", "up", "info locals", "print a[0]@4"];
    let answers = commands.map(|command| live.text(command));
    live.ok(&format!("device-core {}", core.display()));
    let written = calls(&gpu, "generateCoredump")[0]["arguments"]["path"].clone();
    assert!(written.as_str().unwrap().starts_with(temporary.to_str().unwrap()), "{written}");
    live.run_out();
    assert!(!fs::exists(written.as_str().unwrap()).unwrap());

    let mut saved = Prompt(acctrace(&["open", "--json"]).arg(core).start());
    saved.ok("focus block 1,0 thread 2,3");
    assert_eq!(commands.map(|command| saved.text(command)), answers);
    gpu.assert_no_violation();
}
