//! Debian's gdb.

use std::fs;

use acctrace_tests::{
    CommandExt as _, Container, Mock, Runtime, Service, Terminal, Workshop, acctrace,
    assert_contains, binary, line_of, program_source, wait_until,
};
use nix::sys::signal::Signal;

use crate::{IS_RIGHT, KERNELS, Product, Served, assert_in_order, busy_service, cuda_core, place};

#[test]
fn from_a_launch_into_a_lane_on_pocl() {
    let product = Product::new();
    let served = product.served();
    let store = line_of(KERNELS, "the store");
    let output = served.gdb(&[
        "bt",
        "inferior 2",
        "continue",
        "info threads",
        "break product",
        "continue",
        "delete",
        "bt",
        "finish",
        &format!("monitor tbreak :{store} thread 3,1"),
        "continue",
        "monitor print get_local_id(0) + 10 * get_local_id(1)",
        "thread 2.2",
        "monitor print get_local_id(0)",
        "inferior 1",
        "info threads 1.1",
        "monitor delete",
        "detach",
    ]);
    assert_in_order(
        &output,
        &[
            "The host is stopped: launch of matmul",
            "in clEnqueueNDRangeKernel",
            " in main ",
            "kernel entry",
            "thread 1,0,0\" (not started)",
            "hit Breakpoint 1",
            "#0  product () at",
            "matmul () at",
            "in launch ()",
            &format!(".cl:{store}"),
            "thread 3,1,0:\n$1 = 13",
            "thread 1,0,0:\n$2 = 1",
            "detached",
        ],
    );
    assert!(!output.contains("rror"), "{output}");
    assert_contains(&served.assert_detached("requested"), IS_RIGHT);
}

#[test]
fn a_cuda_core_shows_its_faulting_line() {
    let workshop = Workshop::default();
    let (core, line) = cuda_core(&workshop);
    let served = Served::start(acctrace(&["open", "--json", "--serve", "0"]).arg(&core));
    let output = served.gdb(&["bt", "list", "p/x $R1", "monitor p/x $R1", "continue", "bt 1"]);
    let register = output.lines().find_map(|line| line.strip_prefix("$1 = 0x")).unwrap();
    let [first, second] = [1, 1].map(|number| format!("${number} = 0x{register}\n"));
    let frames = [" in product () at ", &line, " in matmul () at ", " in launch ()"];
    assert_in_order(&output, &[&["stopped: fault: "], &frames[..], &["// in product"]].concat());
    assert_in_order(&output, &[&first, &second, "a saved process cannot run", &line]);
}

#[test]
fn a_host_core_and_a_snapshot_have_their_libraries() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "2");
    let (pid, file) = (service.pid().to_string(), workshop.path("saved"));
    let save = format!("snapshot --core {}", file.display());
    let saved =
        acctrace(&["attach", &pid, "--batch", "--json", "--ex", &save]).run().with_status(0);
    for part in ["core", "snapshot"] {
        let path = saved.each("result", &format!("/value/{part}/path")).remove(0);
        let served = Served::start(&mut acctrace(&[
            "open",
            "--json",
            "--serve",
            "0",
            path.as_str().unwrap(),
        ]));
        let output = served.gdb(&["thread apply all bt", "set var watched = 1"]);
        assert_in_order(&output, &["Thread 3", " work (", "Thread 1", " main (", "Cannot access"]);
        let served = Served::start(&mut acctrace(&[
            "open",
            "--json",
            "--serve",
            "0",
            path.as_str().unwrap(),
        ]));
        assert_in_order(&served.lldb(&["bt all"]), &["libc.so.6`", "`main", "`work"]);
    }
    service.assert_unharmed();
}

#[test]
fn breakpoints_steps_and_watchpoints_on_a_busy_host() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "4");
    let served = Served::attached(&service, &["--serve", "0"]);
    let output = served.gdb(&[
        "break exercise",
        "ignore 1 20",
        "continue",
        "x/1xb $pc",
        "monitor info breakpoints",
        "delete",
        "next",
        "stepi",
        "finish",
        "watch watched",
        "continue",
        "delete",
        "print table",
        "set var watched = 77",
        "monitor print watched",
        "detach",
    ]);
    let write = place("debugger/counted.c", "the write").replace(char::is_numeric, "");
    let parts =
        ["hit Breakpoint 1, exercise", "No breakpoints.", "Value returned", "New value", &write];
    assert_in_order(&output, &[&parts[..], &["{3, 5, 7, 11}", "$1 = 77"]].concat());
    assert!(!output.contains(":\t0xf1") && !output.contains(":\t0xcc"), "{output}");
    served.assert_detached("requested");
    service.assert_unharmed();
}

#[test]
fn no_thread_passes_a_breakpoint_while_another_steps_over_it() {
    let workshop = Workshop::default();
    let program = workshop.program("debugger/counted", Runtime::CudaStandIn);
    let mut command = acctrace(&["--break-on-launch", "matmul", "--json", "--serve", "0"]);
    let mut served = Served::start(command.launching(&program, &["4", "25"]));
    let output = served.gdb(&["break exercise", "ignore 1 1000", "continue", "info breakpoints"]);
    assert_in_order(&output, &["exited normally", "already hit 100 times"]);
    served.acctrace.finish().with_status(0);
}

#[test]
fn all_registers_are_those_of_gdb_itself() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "1");
    // The main thread waits for its input all along.
    let show = ["thread 1", "echo START\\n", "info all-registers", "echo END\\n"];
    let between = |text: &str| {
        let lines = text.split("START").nth(1).unwrap().split("END").next().unwrap().lines();
        Vec::from_iter(lines.map(|line| line.split_whitespace().take(2).collect::<String>()))
    };
    let served = Served::attached(&service, &["--serve", "0"]);
    let change =
        ["p $old = $xmm9.v2_int64[1]", "p $xmm9.v2_int64[1] = 5", "monitor p $xmm9.v2_int64[1]"];
    let ours = served.gdb(&[&show[..], &change, &["p $xmm9.v2_int64[1] = $old"]].concat());
    assert_contains(&ours, "$2 = 5\n$1 = 5\n");
    served.assert_detached("requested");
    let mut gdb = std::process::Command::new("gdb");
    gdb.args(["-nx", "-batch", "-p", &service.pid().to_string()]).env_remove("DEBUGINFOD_URLS");
    let theirs = between(&gdb.args(show.iter().flat_map(|each| ["-ex", each])).run().stdout);
    // gdb 13 looks for the masks in the wrong place on AMD's processors.
    let is_plain = |it: &&String| !it.contains('{') && !it.starts_with(['k', 'p']);
    let ours = between(&ours);
    assert!(theirs.len() > 50);
    theirs
        .iter()
        .filter(is_plain)
        .for_each(|line| assert!(ours.contains(line), "{line}: {ours:?}"));
    service.assert_unharmed();
}

#[test]
fn a_call_and_a_kill_are_refused() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "2");
    let served = Served::attached(&service, &["--serve", "0"]);
    let output = served.gdb(&[
        "set may-call-functions on",
        "print exercise(2)",
        "monitor info error",
        "kill",
    ]);
    assert_in_order(&output, &["Cannot access memory", "runs no code", "Can't kill"]);
    served.assert_detached("requested");
    service.assert_unharmed();
}

#[test]
fn ctrl_c_stops_and_a_killed_client_leaves_nothing() {
    let workshop = Workshop::default();
    let mut service = busy_service(&workshop, "3");
    let served = Served::attached(&service, &["--serve", "0"]);
    let commands =
        ["continue", "break exercise", "ignore 1 100000000", "echo AGAIN\\n", "continue"];
    let mut gdb = served.gdb_command(&commands).start();
    service.send("ping");
    service.expect("pong");
    gdb.signal(Signal::SIGINT);
    gdb.expect("received signal SIGINT");
    gdb.expect("AGAIN");
    service.send("ping");
    service.expect("pong");
    gdb.signal(Signal::SIGKILL);
    served.assert_detached("client_gone");
    service.assert_unharmed();
}

#[test]
fn a_fault_is_a_stop_and_then_the_end() {
    let workshop = Workshop::default();
    let program = workshop.program("handoff", Runtime::CudaStandIn);
    let start = |ending| {
        let mut command = acctrace(&["--break-on-launch", "matmul", "--json", "--serve", "0"]);
        Served::start(command.launching(&program, &["matmul", ending]))
    };
    let output = start("fault").gdb(&["continue", "continue"]);
    let fault = place("handoff.c", "the fault");
    assert_in_order(
        &output,
        &["received signal SIGSEGV", &fault, "terminated with signal SIGSEGV"],
    );
    assert_contains(&start("once").gdb(&["continue"]), "exited with code 07");
    assert_contains(&start("once").gdb(&["signal SIGUSR2"]), "terminated with signal SIGUSR2");
}

#[test]
fn a_container_has_files_of_its_own() {
    let workshop = Workshop::default();
    let program = workshop.program("debugger/counted", Runtime::CudaStandIn);
    let container = Container::start(&workshop);
    container.command("cp").arg(&program).arg("/inside").run().with_status(0);
    // It checks that it has a parent.
    let mut service = container.command("sh").args(["-c", "/inside 1 0 && true"]).start();
    service.expect("ready");
    assert!(!fs::exists("/inside").unwrap());
    let pid = container.pid_of("inside").to_string();
    let serve = || Served::start(&mut acctrace(&["attach", &pid, "--json", "--serve", "0"]));
    let served = serve();
    assert_in_order(&served.gdb(&["bt"]), &["target:/inside", " main (", "counted.c"]);
    served.assert_detached("requested");
    service.send("ping");
    service.expect("pong");
    let served = serve();
    assert_in_order(&served.lldb(&["bt", "detach"]), &["`main(", "counted.c"]);
    served.assert_detached("requested");
    service.finish().with_status(0);
}

#[test]
fn lanes_of_a_device_that_is_no_x86_step_by_lines() {
    let mock = Mock::default();
    let mut command = mock.acctrace(&["--break-on-launch", "matmul", "--json", "--serve", "0"]);
    let served = Served::start(command.launching(&mock.program, &mock.arguments("matmul")));
    let [call, inner] = ["the call", "in product"].map(Mock::line);
    let output = served.gdb(&[
        &format!("break mock_kernels.mock:{call}"),
        "monitor enter",
        "continue",
        "inferior 2",
        "continue",
        "continue",
        "delete",
        "step",
        "next",
        "finish",
        "monitor focus block 1,0",
        "continue",
        "thread",
        "continue",
    ]);
    assert_in_order(
        &output,
        &[
            "the device has stopped: kernel entry",
            "acctrace: kernel entry",
            "hit Breakpoint 1",
            "// the call",
            &format!(
                "product () at {}:{inner}",
                program_source("device/mock_kernels.mock").display()
            ),
            "return result",
            "matmul () at",
            "will show this block",
            "exited normally",
        ],
    );
}

#[test]
fn the_debugger_option_starts_it_on_the_terminal() {
    let workshop = Workshop::default();
    let mut service = busy_service(&workshop, "2");
    let terminal = Terminal::open(&workshop);
    let (binary, pid) = (binary(), service.pid());
    terminal.enter(&format!(
        "{} attach {pid} --debugger 'gdb -nx -iex \"set height 0\"'; echo status $?",
        binary.display()
    ));
    terminal.expect("The host is stopped: attached", 1);
    terminal.enter("continue");
    service.send("ping");
    service.expect("pong");
    terminal.press(&["C-c"]);
    terminal.expect("received signal SIGINT", 1);
    terminal.enter("set confirm off");
    terminal.enter("quit");
    terminal.expect("status 0", 1);
    wait_until("it is let go", || !service.is_traced());
    Service::assert_unharmed(service);
}

#[test]
fn a_debugger_that_fails_leaves_the_process_running() {
    let workshop = Workshop::default();
    let service = busy_service(&workshop, "2");
    let attach =
        |debugger| acctrace(&["attach", &service.pid().to_string(), "--debugger", debugger]).run();
    assert_contains(&attach("gdb --no-such-option").with_status(1).stderr, "gdb has failed");
    assert_contains(&attach("/nowhere/gdb").with_status(1).stderr, "install gdb");
    assert_contains(&attach("lldb -x -b -o bt -o detach").with_status(0).stdout, "counted.c");
    service.assert_unharmed();
}

#[test]
fn a_step_that_needs_another_thread_gets_it_and_a_signal_finds_its_thread() {
    let workshop = Workshop::default();
    let mut service = Service::start(&workshop.program("debugger/handshake", Runtime::None), &[]);
    let served = Served::attached(&service, &["--serve", "0"]);
    let commands = ["break *touch", "continue", "continue", "thread 2", "signal SIGINT"];
    let mut gdb = served.gdb_command(&commands).start();
    service.send("ping");
    service.expect("pong");
    gdb.signal(Signal::SIGINT);
    gdb.expect("received signal SIGINT");
    assert_eq!(service.expect("interrupted"), "the helper is interrupted");
    drop(gdb);
    served.assert_detached("client_gone");
    service.assert_unharmed();
}

#[test]
fn every_lane_of_every_block_hits_a_breakpoint() {
    let product = Product::new();
    let store = format!("break {}", line_of(KERNELS, "the store"));
    let commands =
        ["inferior 2", "continue", &store, "ignore 1 1000", "continue", "info breakpoints"];
    assert_contains(&product.served().gdb(&commands), "already hit 256 times");
}

#[test]
fn a_step_keeps_to_its_lane_and_its_block() {
    let product = Product::new();
    let (lane, mut commands) = ("monitor focus", vec!["inferior 2", "continue", "thread 2.5"]);
    commands.extend(["next"; 13].into_iter().flat_map(|step| [step, lane]));
    let output = product.served().gdb(&commands);
    let places = Vec::from_iter(output.lines().filter(|line| line.starts_with("Kernel matmul")));
    assert_eq!(places, ["Kernel matmul, block 0,0,0 thread 4,0,0, active"; 13], "{output}");
    assert_in_order(&output, &["// the call", "// the loop", "// the call"]);
}
