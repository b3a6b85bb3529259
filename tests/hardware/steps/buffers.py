"""Device memory at a launch stop. Each program checks its own results afterwards."""

import os
from array import array
from collections.abc import Sequence
from pathlib import Path

from harness import Acctrace, Program, cuda, python, same, step, stop_in_round

from steps.opencl import nvidia_program
from steps.stops import choose

COUNT, OFFSET = (5 << 20) - 16, 16
PROBES = ["bpf", "ptrace"]


def at_consume(
    case: str, *commands: str, options: Sequence[str] = (), nvcc: Sequence[str] = ()
) -> Acctrace:
    program = Program([*cuda("inputs.cu", *nvcc), case])
    breakpoint = ["--break-on-launch", "consume", *options]
    run, _ = stop_in_round(program, breakpoint, *commands)
    program.finish()
    return run


def noted(run: Acctrace, command: str) -> tuple[str, str | None]:
    value = run.result(command)["value"]
    return value["value"], value.get("note")


def summary(run: Acctrace, command: str) -> tuple:
    value = run.result(command)["value"]
    return value["count"], value["min"], value["max"], value["nan"]["count"]


@step("gpu nvcc", each=[PROBES])
def read(probes: str) -> None:
    choose(probes)
    commands = ["print arg0[5]", "stats arg0", "dump arg0 a.npy", "bt", "finish"]
    run = at_consume("plain", *commands)
    same(noted(run, "print arg0[5]"), ("21", None), "an element")
    same(summary(run, "stats arg0"), (COUNT, OFFSET, OFFSET + COUNT - 1, 0), "stats")
    expected = array("f", range(OFFSET, OFFSET + COUNT)).tobytes()
    assert Path("a.npy").read_bytes().endswith(expected), "the dump is wrong"
    assert "main" in run.functions(), run.functions()
    same(run.of("stop")[-1]["returned"], "CUDA_SUCCESS (0)", "what finish shows")


@step("gpu nvcc", each=[["non_blocking", "legacy", "per-thread"]])
def pending(stream: str) -> None:
    if stream == "non_blocking":
        run = at_consume("pending", "print arg0[5]")
    else:
        nvcc = [f"--default-stream={stream}"]
        run = at_consume("default", "print arg0[5]", nvcc=nvcc)
    same(noted(run, "print arg0[5]"), ("7", None), "what earlier work stores")


@step("gpu nvcc", each=[["endless", "capture", "other_capture"]])
def beside(case: str) -> None:
    run = at_consume(case, "print arg0[5]", "stats arg0")
    value, note = noted(run, "print arg0[5]")
    same((value, summary(run, "stats arg0")[0]), ("21", COUNT), "what is read")
    doubt = {"endless": "may still be writing", "capture": "captured"}.get(case)
    assert doubt in (note or "") if doubt else note is None, note


@step("gpu nvcc")
def has_nan() -> None:
    run = at_consume("nan", "stats arg0", options=["--if", "has_nan(arg0)"])
    nan = run.result("stats arg0")["value"]["nan"]
    same(nan, {"count": 1, "first": COUNT - 1}, "the NaNs")


@step("gpu torch", each=[["plain", "expandable"]], seconds=150)
def pytorch(segments: str) -> None:
    setting = f"expandable_segments:{segments == 'expandable'}"
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = setting
    program = Program(python("tensor.py"))
    tensor, allocation = "stats ((float *)arg1)[0]@16384", "stats/f32 arg1"
    run, _ = stop_in_round(
        program, ["--break-on-launch", "softmax"], tensor, allocation
    )
    program.ask()
    program.finish()
    same(summary(run, tensor), (16384, 0, 16383, 0), "the tensor")
    count = summary(run, allocation)[0]
    assert count > 16384, "the allocator's block does not go on behind the tensor"
    print(count, "elements to the end of the allocation")


@step("gpu opencl", each=[PROBES])
def opencl(probes: str) -> None:
    choose(probes)
    program = Program(nvidia_program())
    commands = ["print data[5]", "stats data", "finish"]
    run, _ = stop_in_round(program, ["--break-on-launch", "fill"], *commands)
    program.ask()
    program.finish()
    same(noted(run, "print data[5]"), ("2.5", None), "an element")
    same(summary(run, "stats data"), (64, 2.5, 2.5, 0), "stats")
    same(run.of("stop")[-1]["returned"], "CL_SUCCESS (0)", "what finish shows")
