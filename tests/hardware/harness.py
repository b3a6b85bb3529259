"""What steps are written with.

A step runs in a folder of its own, and fails by raising. What it prints goes into the report.

A program of programs/ warms up and prints a line. It answers each line of input with a line of
JSON, most often after a round of work. At the end of its input it exits, with 0 if all its results
were right.
"""

import contextlib
import fcntl
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import machine

HERE = Path(__file__).resolve().parent
ACCTRACE = os.environ.get("ACCTRACE_BINARY", HERE / "acctrace")
STEPS: dict[str, "Step"] = {}
NUMBERS = itertools.count(1)
Record = dict[str, Any]


@dataclass
class Step:
    name: str
    run: Callable
    needs: list
    seconds: int
    alone: bool
    may_hang: bool


def step(
    needs: str,
    each: Sequence[Iterable[str]] = (),
    seconds: int = 90,
    alone: bool = False,
    may_hang: bool = False,
) -> Callable:
    """`needs` has keys of `machine.NEEDS`. `each` has the values of each parameter, and every
    combination is a step; a value that is such a key is a need too."""

    def register(function: Callable) -> Callable:
        group = function.__module__.removeprefix("steps.")
        for values in itertools.product(*each):
            name = ".".join([group, function.__name__, *values])
            wanted = needs.split() + [v for v in values if v in machine.NEEDS]
            STEPS[name] = Step(
                name, partial(function, *values), wanted, seconds, alone, may_hang
            )
        return function

    return register


def same(found: object, expected: object, what: str) -> None:
    assert found == expected, f"{what}: expected {expected!r}, found {found!r}"


def tally(values: Iterable[object]) -> str:
    return ", ".join(f"{n} {value}" for value, n in Counter(values).most_common())


def python(program: str, *arguments: object) -> list[str | Path]:
    return [sys.executable, "-Bu", HERE / "programs" / program, *arguments]


def built(source: Path, command: Sequence[object], *options: str) -> Path:
    """Runs a compiler once for all steps of this run, and gives the path of its output."""
    output = Path("../built", source.name + "".join(options) + ".out").resolve()
    output.parent.mkdir(exist_ok=True)
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
            command = [*command, *options, "-o", output]
            subprocess.run(command, check=True, stdout=sys.stderr)
    return output


def cuda(program: str, *options: str) -> list[Path]:
    """The command of a compiled program."""
    source = HERE / "programs" / program
    arch = f"-arch={machine.architecture()}"
    return [built(source, [machine.nvcc(), arch, "-g", source], *options)]


def start(command: Sequence[object], **options: Any) -> subprocess.Popen:
    print(f"{time.monotonic():.3f} $", *command, file=sys.stderr)
    return subprocess.Popen([str(word) for word in command], text=True, **options)


class Program:
    def __init__(self, command: Sequence[object]) -> None:
        self.process = start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.read()["pid"]

    def read(self) -> Any:
        line = self.process.stdout.readline()
        print(f"{time.monotonic():.3f} <", line[:2000].strip(), file=sys.stderr)
        assert line, f"the program ended early, with {self.process.wait()}"
        return json.loads(line)

    def send(self, line: str = "round") -> None:
        print(line, file=self.process.stdin, flush=True)

    def ask(self, line: str = "round") -> Any:
        self.send(line)
        return self.read()

    def finish(self) -> None:
        self.process.stdin.close()
        same(self.process.wait(), 0, "the program's status")


class Records:
    """The JSON output of one run of acctrace."""

    def __init__(self) -> None:
        self.path = Path(f"{next(NUMBERS)}.jsonl")
        self.path.touch()

    def of(self, kind: str, during: Record | None = None) -> list[Record]:
        """`during` is a program's answer, with the times of its round."""
        whole_lines = self.path.read_text().split("\n")[:-1]
        # A command that acctrace has started prints to the same file.
        records = (
            json.loads(line) for line in whole_lines if line.startswith('{"type"')
        )
        found = (each for each in records if each["type"] == kind)
        if during:
            return [r for r in found if during["from"] <= r["time_ns"] <= during["to"]]
        return list(found)

    def result(self, command: str) -> Record:
        found = [each for each in self.of("result") if each["command"] == command]
        assert found, f"'{command}' has no result"
        assert found[0]["ok"], f"'{command}' failed: {found[0]['error']}"
        return found[0]

    def functions(self, command: str = "bt") -> list[str]:
        value = self.result(command)["value"]
        same(value["incomplete"], None, f"why '{command}' ends early")
        return [frame["function"] or "?" for frame in value["frames"]]


class Acctrace(Records):
    """acctrace in the background. Its input stays open, so a stop lasts."""

    def __init__(self, *arguments: object) -> None:
        super().__init__()
        end = arguments.index("--") if "--" in arguments else len(arguments)
        command = [ACCTRACE, *arguments[:end], "--json", *arguments[end:]]
        with open(self.path, "w") as output:
            self.process = start(command, stdin=subprocess.PIPE, stdout=output)

    def await_record(self, kind: str) -> Record:
        while True:
            has_ended = self.process.poll() is not None
            if found := self.of(kind):
                return found[0]
            assert not has_ended, f"acctrace ended without a '{kind}' record"
            time.sleep(0.02)

    def await_result(self, command: str) -> None:
        while all(each["command"] != command for each in self.of("result")):
            assert self.process.poll() is None, f"acctrace ended before '{command}'"
            time.sleep(0.02)
        for each in self.of("result"):
            self.result(each["command"])

    def finish(self) -> "Acctrace":
        same(self.process.wait(), 0, "acctrace's status")
        return self

    def interrupt(self) -> "Acctrace":
        self.process.send_signal(signal.SIGINT)
        return self.finish()


def acctrace(*arguments: object) -> Acctrace:
    return Acctrace(*arguments).finish()


def script(*commands: str) -> list[str]:
    return ["--batch", *(word for each in commands for word in ["--ex", each])]


def stop_in_round(
    program: Program, arguments: Sequence[str], *commands: str
) -> tuple[Acctrace, Record]:
    """Attaches with `arguments`, has a round run, and runs `commands` at the stop."""
    debugger = Acctrace(*arguments, "-p", program.pid, *script(*commands))
    debugger.await_record("ready")
    answer = program.ask()
    debugger.await_record("stop")
    return debugger.finish(), answer


@contextlib.contextmanager
def traced(
    when: str, command: Sequence[object], *options: str
) -> Iterator[tuple[Program, Records]]:
    """Traces a program from its "start", or "late", after it has warmed up. The records are
    complete after the block."""
    if when == "start":
        records = Records()
        output = ["--json", "-o", records.path]
        program = Program([ACCTRACE, "trace", *options, *output, "--", *command])
    else:
        program = Program(command)
        records = Acctrace("trace", *options, "-p", program.pid)
        records.await_record("ready")
    yield program, records
    program.finish()
    if when != "start":
        records.finish()
    same(records.of("lost"), [], "losses")
    for warning in records.of("warning"):
        print("warning:", warning["message"])


WHEN = ["start", "late"]
