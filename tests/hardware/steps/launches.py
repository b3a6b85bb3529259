"""Every kernel that PyTorch's profiler (CUPTI) sees, with its name and shape, and no other."""

import ctypes
import os
from collections import Counter
from collections.abc import Iterator

from harness import WHEN, Record, python, same, step, tally, traced

WORKLOADS = [
    "compiled",
    "jax",
    "cudnn",
    "triton",
    "cupy",
    "training",
    "cublas",
    "eager",
]


def demangle(symbol: str) -> str:
    """As the profiler does it."""
    function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    function.restype = ctypes.c_char_p
    name = symbol.startswith("_Z") and function(symbol.encode(), None, None, None)
    return name.decode() if name else symbol


def runs(launches: list[Record]) -> Iterator[tuple[str, str, str]]:
    for launch in launches:
        if not launch.get("captured"):
            for each in launch.get("kernels", [launch]):
                name = each["symbol"] or f"unnamed: {each.get('unnamed_reason')}"
                yield demangle(name), str(each["grid"]), str(each["block"])


def compare(workload: str, when: str, *options: str) -> None:
    with traced(when, python("workloads.py", workload), *options) as (program, trace):
        # The profiler may change how the driver launches, so one round goes without it.
        plain, profiled = program.ask(), program.ask("profile")
        handles = {e["handle"] for e in trace.of("launch", plain) if "kernels" not in e}
        kinds = program.ask(" ".join(["kinds", *map(str, handles)]))
    launches = trace.of("launch", plain)
    print("calls:", tally(each["api"] for each in launches))
    print("names:", tally(each["name_source"] for each in launches))
    print("handles:", tally(kinds))
    expected = Counter((demangle(n), str(g), str(b)) for n, g, b in profiled["kernels"])
    assert expected, "the profiler saw nothing"
    for answer in (plain, profiled):
        found = Counter(runs(trace.of("launch", answer)))
        same(
            (found - expected, expected - found), ({}, {}), "extra and missing kernels"
        )
    print(expected.total(), "kernels agree")
    mangled = [e["kernel"] for e in launches if (e["kernel"] or "").startswith("_Z")]
    same(mangled, [], "names that were not demangled")


@step("gpu torch", each=[WORKLOADS, WHEN], seconds=150)
def counted(workload: str, when: str) -> None:
    compare(workload, when)


@step("gpu torch", seconds=120)
def replayed() -> None:
    compare("graph", "start")


@step("gpu torch bpf", seconds=120)
def without_stops() -> None:
    compare("training", "late", "--no-stop")


@step("gpu torch", each=[WHEN], seconds=150)
def without_bpf(when: str) -> None:
    os.environ["ACCTRACE_NO_BPF"] = "1"
    compare("training", when)


@step("gpu torch", seconds=120)
def stacks() -> None:
    command = python("workloads.py", "cublas")
    with traced("late", command, "--stacks") as (program, trace):
        program.ask()
    assert trace.of("stack"), "there is no stack"
    for stack in trace.of("stack"):
        functions = [frame["function"] or "?" for frame in stack["frames"]]
        same(stack["incomplete"], None, "why a stack ends early")
        assert any(name.startswith("at::") for name in functions), functions
        assert "_PyEval_EvalFrameDefault" in functions, functions
