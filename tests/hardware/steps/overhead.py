"""What a launch costs its thread. These are figures; only lost launches fail."""

import os
from statistics import median

import suite
from harness import Acctrace, Program, cuda, python, same, script, step

ROUNDS = 3
CASES = {
    "trace": ["trace"],
    "trace --args": ["trace", "--args"],
    "no match": ["--break-on-launch", "absent"],
}


def measure(program: Program, request: str, name: str, arguments: list[str]) -> None:
    """Each round times the program alone, and then under acctrace."""
    alone, under = [], []
    for _ in range(ROUNDS):
        alone.append(program.ask(request)["ns"])
        tracer = Acctrace(*arguments, "-p", program.pid)
        tracer.await_record("ready")
        answer = program.ask(request)
        under.append(answer["ns"])
        launches = len(tracer.interrupt().of("launch"))
        same(tracer.of("lost"), [], "losses")
        if "trace" in arguments and "launches" in answer:
            same(launches, answer["launches"], "launches")
        tracer.path.unlink()
    alone, under = median(alone) / 1000, median(under) / 1000
    print(f"{name}: {under:.2f} µs, against {alone:.2f} µs alone")


@step("gpu nvcc bpf", alone=True)
def launch() -> None:
    program = Program(cuda("burst.cu"))
    for name, arguments in CASES.items():
        measure(program, "round", name, arguments)
    os.environ["ACCTRACE_NO_BPF"] = "1"
    measure(program, "round", "trace without BPF", ["trace"])
    program.finish()


@step("gpu nvcc", alone=True, seconds=40, may_hang=True)
def attached() -> None:
    """With NVIDIA's debugger in the process, and after its detach."""
    program = Program(suite.spin("burst"))
    times = [program.ask()["ns"]]
    debugger = Acctrace("attach", program.pid, *script("info kernels", "continue")[1:])
    debugger.await_result("continue")
    times.append(program.ask()["ns"])
    debugger.process.terminate()
    debugger.process.wait()
    times.append(program.ask()["ns"])
    program.finish()
    print("before, attached and after:", *(f"{ns / 1000:.2f} µs" for ns in times))


@step("gpu torch bpf", alone=True)
def training_step() -> None:
    program = Program(python("workloads.py", "training"))
    measure(program, "time", "trace", ["trace"])
    program.finish()
