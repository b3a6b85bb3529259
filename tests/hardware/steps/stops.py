"""Stops of live programs, whose results must stay right."""

import os

from harness import (
    Acctrace,
    Program,
    acctrace,
    cuda,
    python,
    same,
    script,
    step,
    stop_in_round,
)

MATMUL = ["--break-on-launch", "matmul"]


def choose(probes: str) -> None:
    if probes == "ptrace":
        os.environ["ACCTRACE_NO_BPF"] = "1"


def assert_in_project(functions: list[str]) -> None:
    assert functions[0].startswith("cuLaunchKernel"), functions[0]
    assert any(name.startswith("at::") for name in functions), functions
    same(
        [name for name in functions if name in ("project", "serve")],
        ["project", "serve"],
        "Python's frames",
    )


@step("gpu torch", each=[["bpf", "ptrace"]], seconds=150)
def pytorch(probes: str) -> None:
    choose(probes)
    service = Program(python("service.py"))
    print("pause with no tool:", service.ask()["pause_ms"], "ms")
    quick = acctrace(*MATMUL, "-p", service.pid, *script("bt"))
    print("pause for bt:", service.ask()["pause_ms"], "ms")
    commands = ["info launch", "bt", "thread apply all bt", "print arg0"]
    commands += ["snapshot stop.snapshot", "finish"]
    run = acctrace(*MATMUL, "--if", "hits == 5", "-p", service.pid, *script(*commands))
    service.ask()
    service.finish()

    launch = run.result("info launch")["value"]["launch"]
    print(
        launch["kernel"],
        "by",
        launch["name_source"],
        "with",
        len(launch["args"]),
        "arguments",
    )
    same(launch["args_incomplete"], None, "why arguments are missing")
    assert_in_project(quick.functions())
    assert_in_project(run.functions())
    threads = run.result("thread apply all bt")["value"]["threads"]
    same(
        [t["incomplete"] for t in threads if t["incomplete"]],
        [],
        "why stacks end early",
    )
    run.result("print arg0")
    same(run.of("stop")[-1]["returned"], "CUDA_SUCCESS (0)", "what finish shows")
    saved = acctrace("open", "stop.snapshot", *script("bt"))
    same(saved.functions(), run.functions(), "the snapshot's frames")


@step("gpu torch", each=[["bpf", "ptrace"]], seconds=150)
def killed(probes: str) -> None:
    """SIGKILL at a stop, and while the service runs with a breakpoint that it keeps meeting."""
    choose(probes)
    service = Program(python("service.py"))
    running = ["delete", "break cuLaunchKernel if $rdi == 1", "continue"]
    for commands in [[], running] * 2:
        debugger = Acctrace(*MATMUL, "-p", service.pid, *script(*commands)[1:])
        debugger.await_record("stop")
        if commands:
            service.ask()
            debugger.result(running[1])
        debugger.process.kill()
        debugger.process.wait()
        service.ask()
    service.finish()


@step("gpu nvcc")
def parameters() -> None:
    program = Program(cuda("known.cu", "-G"))
    choice = ["--break-on-launch", "scale", "--if", "count == 200"]
    prints = ["print factor", "print arg2 + 1"]
    commands = [
        "bt",
        "print arg0",
        *prints,
        "snapshot --core stop",
        "frame launch_kernels",
        "next",
    ]
    run, answer = stop_in_round(program, choice, *commands)
    program.finish()
    same(run.functions()[-1], "_start", "the outermost frame")
    same(run.result("print factor")["value"]["value"], "2.5", "factor")
    same(run.result("print arg2 + 1")["value"]["value"], "201", "count + 1")
    assert hex(answer["data"] + 64) in run.result("print arg0")["text"]
    same(
        run.of("stop")[-1]["frame"]["function"].split("(")[0],
        "launch_kernels",
        "after next",
    )
    core = acctrace("open", "stop.core", *script("bt"))
    print(f"the core has {os.path.getsize('stop.core') >> 20} MiB")
    os.remove("stop.core")
    same(core.functions(), run.functions(), "the core's frames")
