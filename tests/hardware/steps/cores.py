"""Cores that the driver writes, beside what cuda-gdb makes of them. They are kept as fixtures."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import machine
import suite
from harness import Acctrace, Program, Record, acctrace, same, script, start, step

from steps.kernels import MATMUL, debugging, session

CORE = "device.gpucore"
REGISTERS = [
    "$pc",
    *(f"$R{number}" for number in range(8)),
    "$P0",
    "$P1",
    "$UR4",
    "$UR5",
]


def cuda_gdb(focus: Record, expressions: Sequence[str]) -> list[int]:
    """Its value of each, as a number."""
    lane = "block {},{},{} thread {},{},{}".format(*focus["block"], *focus["thread"])
    commands = [f"target cudacore {CORE}", f"cuda {lane}", "info cuda kernels", "bt"]
    commands += ["info cuda warps", "info args", "info locals"]
    commands += [
        f'printf "value: %lld\\n", (long long)({each})' for each in expressions
    ]
    words = [word for command in commands for word in ["-ex", command]]
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    output = subprocess.run(
        [machine.tool("cuda-gdb"), "-nx", "-batch", *words], **merged
    ).stdout
    Path("cuda-gdb.txt").write_text(output)
    return [
        int(number) for number in re.findall(r"^value: (-?\d+)$", output, re.MULTILINE)
    ]


def compare(
    focus: list[str], variables: Sequence[str] = ()
) -> tuple[Record, dict[str, int]]:
    """Gives the record of the opening."""
    expressions = [*REGISTERS, *variables]
    prints = [f"print (long long)({each})" for each in expressions]
    run = acctrace("open", CORE, *script(*focus, "focus", "bt", *prints))
    ours = [int(run.result(each)["value"]["value"]) for each in prints]
    print(f"{os.path.getsize(CORE) >> 10} KiB; in", " < ".join(run.functions()))
    if machine.tool("cuda-gdb"):
        theirs = cuda_gdb(run.result("focus")["value"]["focus"], expressions)
        same(len(theirs), len(ours), "the number of cuda-gdb's values")
        for expression, our, their in zip(expressions, ours, theirs):
            # cuda-gdb's registers are signed.
            modulus = 2**64 if expression == "$pc" else 2**32
            same(our % modulus, their % modulus, expression)
    else:
        print("not compared: there is no cuda-gdb")
    return run.of("opened_device")[0], dict(zip(expressions, ours))


def with_cores(cause: str) -> list[str]:
    settings = {f"CUDA_ENABLE_{cause}": "1", "CUDA_COREDUMP_PIPE": "trigger"}
    settings |= {
        "CUDA_COREDUMP_FILE": CORE,
        "CUDA_COREDUMP_GENERATION_FLAGS": "skip_abort",
    }
    return ["env", *(f"{name}={value}" for name, value in settings.items())]


def assert_bad_store(description: str, focus: Record) -> None:
    print(description)
    same(focus["block"], [2, 0, 0], "the block")
    assert focus["thread"][0] in range(32, 64), focus
    assert "address" in description, description


@debugging(each=[suite.BUILDS])
def saved(build: str) -> None:
    """By `device-core`, in a call."""
    commands = [
        "enter",
        "tbreak product block 1 thread 2,3",
        "continue",
        f"device-core {CORE}",
    ]
    run = session(*MATMUL, *script(*commands), "--", *suite.command("matmul", build))
    run.result(commands[-1])
    variables = ["row", "column", "n", "a[6]"] if build == "debug" else []
    # cuda-gdb starts in the innermost frame too, so only registers are compared there.
    compare(["focus block 1 thread 2,3"], ["x * 2", "y"] if variables else [])
    if variables:
        prints = [f"print {each}" for each in variables]
        run = acctrace("open", CORE, *script("focus block 1 thread 2,3", "up", *prints))
        found = [run.result(each)["value"]["value"] for each in prints]
        same(found, ["3", "10", "16", "3"], f"the values of {variables}")


@step("gpu nvcc", each=[suite.BUILDS], seconds=25, alone=True)
def fault(build: str) -> None:
    """The driver's own core, with no debugger. An optimised warp may exit before its store fails."""
    command = [*with_cores("COREDUMP_ON_EXCEPTION"), *suite.command("fault", build)]
    assert start(command, stdout=sys.stderr).wait(), "the program did not fail"
    if build == "optimised":
        return print(
            acctrace("open", CORE, "--batch").of("opened_device")[0]["fault"][
                "description"
            ]
        )
    opened, values = compare(["focus thread 37"], ["id"])
    assert_bad_store(opened["fault"]["description"], opened["focus"])
    same(values["id"], 165, "the lane's id")


@debugging()
def live_fault() -> None:
    suite.log_api_calls()
    commands = script(
        "continue",
        "focus thread 37",
        "print id",
        f"device-core --small {CORE}",
        "continue",
    )
    run = Acctrace(
        "--break-on-launch",
        "fault",
        "--device-debug",
        *commands,
        "--",
        *suite.command("fault"),
    )
    same(run.process.wait(), 1, "the status of the program, whose check fails")
    stop = run.of("stop")[1]
    assert_bad_store(stop["description"], stop["focus"])
    same(run.result("print id")["value"]["value"], "165", "the lane's id")
    same(
        compare([])[0]["fault"]["description"], stop["description"], "the core's fault"
    )


@step("gpu nvcc", seconds=25, alone=True)
def triggered() -> None:
    """Of a running kernel, through the driver's pipe."""
    program = Program([*with_cores("USER_TRIGGERED_COREDUMP"), *suite.spin("held")])
    Path("trigger").write_text("1")
    size = 0
    while not size or size != os.path.getsize(CORE):
        size = os.path.getsize(CORE) if os.path.exists(CORE) else 0
        time.sleep(1)
    program.finish()
    same(compare(["focus block 1 thread 33"], ["id"])[1]["id"], 81, "the lane's id")
