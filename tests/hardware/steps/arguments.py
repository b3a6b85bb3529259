"""`--args` and `--if` against values that the programs know."""

import struct

from harness import WHEN, Record, cuda, python, same, step, tally, traced


def number(value: int | str) -> int:
    """A value of unknown type is hexadecimal."""
    return int(value, 16) if isinstance(value, str) else value


def values(launch: Record) -> list:
    same(launch["args_incomplete"], None, f"why {launch['kernel']} lacks arguments")
    return [each["value"] for each in launch["args"]]


@step("gpu nvcc", each=[["optimised", "debug"], WHEN])
def known(build: str, when: str) -> None:
    command = cuda("known.cu", *(["-G"] if build == "debug" else []))
    with traced(when, command, "--args") as (program, trace):
        answer = program.ask()
    *scales, plain, nothing = trace.of("launch", answer)[:5]
    print("names:", tally(each["name_source"] for each in trace.of("launch", answer)))
    for scale, count in zip(scales, [100, 200, 300], strict=True):
        shape = [scale[key] for key in ["grid", "block", "shared_bytes", "stream"]]
        same(shape, [[5, 1, 1], [64, 1, 1], 128, answer["stream"]], "the shape")
        same(
            values(scale)[:3], [hex(answer["data"] + 64), 2.5, count], "scale's values"
        )
        same([each["size"] for each in scale["args"]], [8, 4, 4, 8], "sizes")
        allocation = scale["args"][0].get("allocation", {})
        same(
            [allocation.get("bytes"), allocation.get("offset")],
            [4096, 64],
            "allocation",
        )
    same(
        [*map(number, values(plain))],
        [answer["data"], 0x123456789A, 7],
        "plain's values",
    )
    same((nothing["grid"], nothing["block"]), ([2, 3, 5], [7, 2, 1]), "the shape")
    same(values(nothing), [], "nothing's values")
    if build == "debug":
        names = [each["name"] for each in scales[0]["args"]]
        same(names, ["data", "factor", "count", "pair"], "the parameters' names")


@step("gpu nvcc", each=[WHEN])
def condition(when: str) -> None:
    choice = ["--kernel", "scale", "--if", "arg2 > 150 && block.x == 64", "--args"]
    with traced(when, cuda("known.cu"), *choice) as (program, trace):
        answer = program.ask()
    same([values(each)[2] for each in trace.of("launch", answer)], [200, 300], "counts")


@step("gpu torch triton", each=[WHEN], seconds=150)
def triton(when: str) -> None:
    with traced(when, python("workloads.py", "triton"), "--args") as (program, trace):
        answer = program.ask()
    [launch] = trace.of("launch", answer)
    data, amount, count = map(number, values(launch)[:3])
    same((data, count), (answer["data"], 1000), "the values")
    assert amount in (0.5, *struct.unpack("I", struct.pack("f", 0.5))), amount


@step("gpu torch", each=[["training", "cublas"], WHEN], seconds=150)
def libraries(workload: str, when: str) -> None:
    with traced(when, python("workloads.py", workload), "--args") as (program, trace):
        answer = program.ask()
    launches = trace.of("launch", answer)
    print(f"{len(launches)} launches in {(answer['to'] - answer['from']) / 1e6:.0f} ms")
    assert launches and all(map(values, launches)), "a kernel has no arguments"


@step("gpu torch", each=[WHEN], seconds=150)
def loaded_lazily(when: str) -> None:
    """The driver loads a kernel in its first launch, after the probe."""
    with traced(when, python("workloads.py", "eager"), "--args") as (program, trace):
        first, second = program.ask("cold"), program.ask("cold")
    print(f"the first launches took {(first['to'] - first['from']) / 1e6:.0f} ms")
    assert all(map(values, trace.of("launch", second))), "a kernel has no arguments"
