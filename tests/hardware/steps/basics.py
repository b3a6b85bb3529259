"""doctor, the demo, and the commands that list processes."""

import machine
import suite
from harness import Acctrace, Program, acctrace, cuda, same, script, step


@step("bpf")
def doctor() -> None:
    checks = {each["name"]: each for each in acctrace("doctor").of("check")}
    print(checks["cuda"]["detail"])
    same(checks["cuda"]["status"] == "ok", bool(machine.gpu()), "whether CUDA works")


@step("nvcc")
def compiler() -> None:
    """It also spares the steps that run alone the time for that."""
    builds = [
        ["known.cu"],
        ["known.cu", "-G"],
        ["burst.cu"],
        ["spin.cu", "-cubin", "-G"],
    ]
    builds += [["conformance.cu", "-cubin", flag] for flag in suite.BUILDS.values()]
    for build in builds:
        assert cuda(*build)[0].exists()


@step("gpu")
def demo() -> None:
    run = acctrace("demo", *script("info launch", "bt", "finish"))
    launch = run.result("info launch")["value"]["launch"]
    same((launch["backend"], launch["kernel"]), ("cuda", "matmul"), "the launch")
    same(len(launch["args"]), 4, "the number of arguments")
    same(run.functions()[0], "cuLaunchKernel", "the innermost frame")


@step("gpu nvcc")
def ps_and_top() -> None:
    program = Program(cuda("known.cu"))
    listed = [p for p in acctrace("ps").of("process") if p["pid"] == program.pid]
    same([each["backend"] for each in listed], ["cuda"], "what ps lists")
    top = Acctrace("top", "--interval", "100ms", "-p", program.pid)
    top.await_record("top")
    program.ask()
    program.finish()
    counts = {k["kernel"]: k["count"] for k in top.finish().of("top")[-1]["kernels"]}
    same(counts["ops::scale(float*, float, int, Pair)"], 3, "top's count")


@step("gpu nvcc bpf", alone=True)
def whole_host() -> None:
    tracer = Acctrace("trace", "--kernel", "ops::scale")
    tracer.await_record("ready")
    program = Program(cuda("known.cu"))
    program.finish()
    launches = [e for e in tracer.interrupt().of("launch") if e["pid"] == program.pid]
    same(len(launches), 3, "launches of a new process")
