"""The programs that call the driver directly, above all the conformance suite's. They check themselves."""

import os
import subprocess
import sys
from pathlib import Path

import machine
from harness import HERE, built, cuda, same, start

BUILDS = {"debug": "-G", "optimised": "-lineinfo"}


def command(
    mode: str, build: str = "debug", name: str = "conformance"
) -> list[str | Path]:
    source, libcuda = HERE / f"programs/{name}.c", machine.library("libcuda.so.1")
    program = built(source, ["gcc", "-g", "-O0", "-DCUDA", source, libcuda])
    return [program, *cuda(f"{name}.cu", "-cubin", BUILDS[build]), mode]


def spin(mode: str) -> list[str | Path]:
    return command(mode, name="spin")


def line(marker: str) -> int:
    lines = (HERE / "programs/conformance.cu").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if marker in text)


def log_api_calls() -> None:
    """Into the step's folder, from which they go among the fixtures."""
    os.environ["ACCTRACE_HELPER_LOG"] = str(Path("api.jsonl").resolve())


class Service:
    """It multiplies every few milliseconds."""

    def __init__(self, build: str = "debug") -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = start(command("service", build), **pipes)
        self.pid = self.process.pid
        self.expect("ready")

    def expect(self, word: str) -> None:
        print("waiting for the service's", word, file=sys.stderr)
        same(self.process.stdout.readline().strip(), word, "the service's answer")

    def check(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.expect("pong")

    def finish(self) -> None:
        self.check()
        self.process.stdin.close()
        same(self.process.wait(), 0, "the service's status")
