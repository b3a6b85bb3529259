"""NVIDIA's OpenCL."""

import os
from pathlib import Path

import machine
from harness import WHEN, Program, python, same, step, stop_in_round, traced


def nvidia_program() -> list[str | Path]:
    """Containers often have the driver's library, but no ICD file that names it."""
    driver, loader = map(machine.library, ["libnvidia-opencl.so*", "libOpenCL.so.1"])
    Path("nvidia.icd").write_text(driver + "\n")
    os.environ["OCL_ICD_VENDORS"] = f"{Path.cwd()}/"
    search_path = [os.path.dirname(loader), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, search_path))
    return python("opencl.py")


@step("gpu opencl", each=[WHEN])
def launch(when: str) -> None:
    with traced(when, nvidia_program(), "--args") as (program, trace):
        answer = program.ask()
    [launch] = trace.of("launch", answer)
    print(launch["backend"], "by", launch["name_source"])
    same((launch["kernel"], launch["grid"]), ("fill", [4, 1, 1]), "the launch")
    same(
        (launch["args"][1]["name"], launch["args"][1]["value"]), ("value", 2.5), "value"
    )
    same([each["bytes"] for each in trace.of("copy", answer)], [256], "copies")


@step("gpu opencl")
def stop() -> None:
    program = Program(nvidia_program())
    run, _ = stop_in_round(program, ["--break-on-launch", "fill"], "bt", "finish")
    program.finish()
    assert "work" in run.functions(), run.functions()
    same(run.of("stop")[-1]["returned"], "CL_SUCCESS (0)", "what finish shows")
