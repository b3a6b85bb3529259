"""NVIDIA's debugger API. The steps run one at a time, since debug sessions disturb each other."""

import json
import os
import signal
import tarfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import machine
import suite
from harness import (
    HERE,
    WHEN,
    Acctrace,
    Program,
    Record,
    acctrace,
    cuda,
    python,
    same,
    script,
    step,
    stop_in_round,
)

MATMUL = ["--break-on-launch", "matmul"]


def debugging(
    needs: str = "", each: Sequence[Iterable[str]] = (), seconds: int = 25
) -> Callable:
    return step(f"gpu nvcc {needs}", each, seconds, alone=True, may_hang=True)


def session(*arguments: object) -> Acctrace:
    suite.log_api_calls()
    return acctrace(*arguments)


def api_log() -> list[Record]:
    lines = Path("api.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def device_stops(run: Acctrace) -> list[tuple]:
    """The cause, line and lane of each."""
    stops = [stop for stop in run.of("stop") if stop.get("target") == "device"]
    return [
        (s["cause"], s["frame"]["line"], s["focus"]["block"], s["focus"]["thread"])
        for s in stops
    ]


def value(run: Acctrace, expression: str) -> str:
    return run.result(f"print {expression}")["value"]["value"]


def assert_entered(run: Acctrace) -> Record:
    run.result("enter")
    stop = run.of("stop")[1]
    same((stop["cause"], stop.get("error")), ("entered", None), "the stop after enter")
    return stop


@step("gpu")
def interface() -> None:
    """What the driver has of it."""
    driver = Path(machine.library("libcuda.so.1")).read_bytes()
    names = ["cudbgApiAttach", "cudbgInitiateDebuggerAttachProcedureFd", "cudbgPreInit"]
    print({name: name.encode() in driver for name in names})
    assert machine.library("libcudadebugger.so.1"), "there is no libcudadebugger.so.1"


def tour(target: Sequence[object]) -> Acctrace:
    call, lane = suite.line("the call"), [[1, 0, 0], [2, 3, 0]]
    commands = ["enter", "delete", "info warps", f"tbreak :{call} block 1 thread 2,3"]
    commands += ["continue", "step", "bt", "finish", "next", "print row", "print a[5]"]
    commands += ["disassemble"] if machine.tool("nvdisasm") else []
    run = session(*MATMUL, *script(*commands, "info registers"), *target)
    assert_entered(run)
    expected = [("breakpoint", call), ("step", suite.line("in product"))]
    expected += [("finish", call), ("step", suite.line("the loop"))]
    same(device_stops(run)[1:], [(*each, *lane) for each in expected], "the stops")
    same([name.split("(")[0] for name in run.functions()], ["product", "matmul"], "bt")
    same((value(run, "row"), value(run, "a[5]")), ("3", "2.5"), "row and a[5]")
    run.result("info registers")
    return run


@debugging(each=[WHEN])
def stepped(when: str) -> None:
    if when == "start":
        run = tour(["--device-debug", "--", *suite.command("matmul")])
        assert "matmul is right" in run.path.read_text()
    else:
        service = suite.Service()
        tour(["-p", service.pid])
        service.finish()
    calls = [each for each in api_log() if each["type"] == "call"]
    slowest = max(calls, key=lambda call: call["us"])
    print(len(calls), "calls; the slowest:", slowest["name"], slowest["us"], "µs")


def visit(pid: int) -> Record:
    """Enters the next matmul of a running process, and gives its row of `info kernels`."""
    started = time.monotonic()
    commands = ["enter", "info kernels", "stepi", "info registers", "bt"]
    run = session(*MATMUL, "-p", pid, *script(*commands))
    name = run.of("stop")[0]["launch"]["kernel"]
    print(
        f"{name[:80]}: {time.monotonic() - started:.1f} s from the start to the detach"
    )
    focus = assert_entered(run)["focus"]
    same(focus["kernel"], name, "the kernel")
    same(device_stops(run)[1][0], "step", "the stop after stepi")
    kernels = run.result("info kernels")["value"]["kernels"]
    return next(each for each in kernels if each["id"] == focus["kernel_id"])


@debugging(each=[suite.BUILDS])
def attached_twice(build: str) -> None:
    """With the launching thread held."""
    service = suite.Service(build)
    for _ in range(2):
        kernel = visit(service.pid)
        same((kernel["grid"], kernel["block"]), ([2, 2, 1], [8, 8, 1]), "its shape")
        service.check()
    service.finish()
    by_fd = any(each["type"] == "attach_fd" for each in api_log())
    print("attached by", "the attach fd" if by_fd else "cudbgApiAttach")


@debugging("compat", seconds=40)
def attach_fd() -> None:
    """Driver 590's libraries, where the GPU lets them run on an older kernel module."""
    with tarfile.open(HERE / "compat.tar.xz") as libraries:
        libraries.extractall("compat")
    suite.command("service")
    earlier = os.environ.get("LD_LIBRARY_PATH")
    folders = [str(Path("compat").resolve()), *filter(None, [earlier])]
    os.environ["LD_LIBRARY_PATH"] = ":".join(folders)
    try:
        service = suite.Service()
        tour(["-p", service.pid])
        service.finish()
    finally:
        for library in Path("compat").iterdir():
            library.unlink()
    assert any(each["type"] == "attach_fd" for each in api_log()), "it was not used"


@debugging()
def barrier() -> None:
    """Each lane is counted once, and a step follows its lane through barriers and divergence."""
    fills, adds = suite.line("fills partial"), suite.line("adds a pair")
    commands = [
        "enter",
        f"break :{fills}",
        "ignore 2 255",
        "continue",
        "info breakpoints",
    ]
    commands += ["delete", f"tbreak :{adds} thread 3 if width == 16", "continue"]
    commands += ["next 8", "print lane", "print width < 16"]
    run = session(
        "--break-on-launch",
        "reduce",
        *script(*commands),
        "--",
        *suite.command("reduce"),
    )
    rows = run.result("info breakpoints")["value"]["breakpoints"]
    same(rows[1]["hits"], 256, "the hits")
    stops = device_stops(run)
    same(
        [each[:2] for each in stops[1:3]],
        [("breakpoint", fills), ("breakpoint", adds)],
        "the stops",
    )
    same((stops[3][0], value(run, "lane")), ("step", "3"), "where the steps end")
    same(value(run, "width < 16"), "true", "whether they went round the loop")
    assert "reduce is right" in run.path.read_text()


@debugging()
def refused() -> None:
    commands = ["delete", "enter", "set var released = 1"]
    run = session(*MATMUL, *script(*commands), "--", *suite.command("refused"))
    assert "CUDA_ERROR_INVALID_VALUE" in run.of("stop")[1]["error"], run.of("stop")[1]


@debugging()
def killed_acctrace() -> None:
    """At a breakpoint, and while the kernels keep meeting one."""
    suite.log_api_calls()
    service = suite.Service()
    for last in ["bt", "continue"]:
        commands = script("enter", "delete", "break product if x < 0", last)[1:]
        debugger = Acctrace(*MATMUL, "-p", service.pid, *commands)
        debugger.await_result(last)
        debugger.process.kill()
        debugger.process.wait()
        service.check()
    service.finish()


@debugging()
def killed_helper() -> None:
    """What the driver does then is not documented. A program that waits must go on after a new attach."""
    suite.log_api_calls()
    service = suite.Service()
    commands = script("enter", "break product", "bt")[1:]
    debugger = Acctrace(*MATMUL, "-p", service.pid, *commands)
    debugger.await_result("bt")
    pid = next(
        r
        for r in api_log()
        if r.get("symbol") == "cudbgApiClientPid" and r["type"] == "set"
    )
    helper = int.from_bytes(bytes.fromhex(pid["value"]["hex"]), "little")
    os.kill(helper, signal.SIGKILL)
    debugger.process.stdin.close()
    debugger.finish()
    acctrace("attach", service.pid, *script("info kernels")).result("info kernels")
    service.finish()


@debugging(each=[["driver", "cudart"]])
def third_launch(api: str) -> None:
    """Behind two earlier launches of the kernel. cudart passes kernel handles."""
    if api == "cudart":
        program, kernel = Program(cuda("known.cu", "-G")), "scale"
    else:
        program, kernel = Program(suite.spin("burst")), "spin"
    suite.log_api_calls()
    choice = ["--break-on-launch", kernel, "--if", "hits == 3"]
    run, _ = stop_in_round(program, choice, "enter", "next", "print count")
    program.ask()
    program.finish()
    assert_entered(run)
    same(value(run, "count"), "300", "the parameter of the third launch")


@debugging()
def running() -> None:
    """No launch is held, and the device is busy."""
    program = Program(suite.spin("held"))
    commands = ["info kernels", "focus block 1 thread 33", "stepi 2", "bt", "print id"]
    run = session("attach", program.pid, *script(*commands))
    program.finish()
    same([name.split("(")[0] for name in run.functions()], ["await", "spin"], "bt")
    same(value(run, "id"), "81", "the lane's id")


@debugging("torch", seconds=70)
def pytorch() -> None:
    """cuBLAS's kernel, launched by another thread than the first, beside a busy one."""
    service = Program(python("service.py"))
    for _ in range(2):
        visit(service.pid)
        print("the longest pause:", service.ask()["pause_ms"], "ms")
    service.finish()


@debugging("cuda-gdb", seconds=40)
def handoff() -> None:
    service = suite.Service()
    gdb = "-batch -ex continue -ex 'info cuda kernels' -ex 'print n' -ex detach"
    run = acctrace(*MATMUL, "-p", service.pid, *script(f"handoff cuda-gdb {gdb}"))
    service.finish()
    output = run.path.read_text()
    assert "matmul<<<(2,2,1),(8,8,1)>>>" in output and "= 16" in output, output[-250:]
