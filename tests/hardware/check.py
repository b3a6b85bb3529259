#!/usr/bin/env python3
"""Checks acctrace on a machine with an NVIDIA GPU, nvcc and PyTorch. Needs no network.

To add a step, write a function with `@step(...)` in any file of steps/.
"""

import argparse
import contextlib
import fnmatch
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fixtures
import machine
from harness import HERE, STEPS, Step

# Of the time, for the steps that run one at a time after the others.
SHARE_ALONE = 0.45


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("steps", nargs="*", help="parts of the steps' names, or globs; default: all")
    add("--without", nargs="+", default=[], metavar="STEP", help="leave those out")
    add("--list", action="store_true", help="name the steps and what each needs")
    add("--logs", type=Path, default=Path("logs"), help="the folder for all output")
    add("--jobs", type=int, default=os.cpu_count(), help="how many steps run at once")
    add("--limit", type=float, default=465, help="seconds for all steps together")
    add("--patience", type=float, default=1, help="a factor for each step's own limit")
    add("--inside", help=argparse.SUPPRESS)
    return parser.parse_args()


def choose(patterns: list[str]) -> list[Step]:
    found = [fnmatch.filter(STEPS, f"*{pattern}*") for pattern in patterns or [""]]
    if [] in found:
        sys.exit(f"no step matches '{patterns[found.index([])]}'; see --list")
    return [step for name, step in STEPS.items() if any(name in each for each in found)]


def execute(
    step: Step, logs: Path, patience: float, deadline: float
) -> tuple[str, str]:
    """Runs a step in a process group and a folder of its own. Gives its verdict."""
    started, folder = time.monotonic(), logs / step.name
    limit = min(step.seconds * patience, deadline - started)
    if limit <= 0:
        return "FAIL", "no time was left for it"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with open(folder / "notes", "w") as notes, open(folder / "log", "w") as log:
        child = subprocess.Popen(
            [sys.executable, "-Bu", HERE / "check.py", "--inside", step.name],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=notes,
            stderr=log,
            start_new_session=True,
        )
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(limit)
    status = child.returncode
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    fixtures.keep(folder)
    lines = [f"{time.monotonic() - started:.0f} s"]
    lines += (folder / "notes").read_text().splitlines()
    if status is None:
        lines.append("it ran out of time")
    elif status:
        lines += (folder / "log").read_text(errors="replace").splitlines()[-1:]
    return "pass" if status == 0 else "FAIL", "\n".join(line[:300] for line in lines)


def main() -> None:
    options = parse()
    for file in sorted(HERE.glob("steps/*.py")):
        importlib.import_module(f"steps.{file.stem}")
    if options.inside:
        return STEPS[options.inside].run()
    left_out = choose(options.without) if options.without else []
    steps = [step for step in choose(options.steps) if step not in left_out]
    if options.list:
        return print("\n".join(f"{s.name:<44}{' '.join(s.needs)}" for s in steps))

    # acctrace would run its commands as that user, who cannot write to the logs.
    os.environ.pop("SUDO_UID", None)
    logs, deadline = options.logs.resolve(), time.monotonic() + options.limit
    logs.mkdir(parents=True, exist_ok=True)
    lacking = {need for need, is_met in machine.NEEDS.items() if not is_met()}
    with open(logs / "report", "w") as report:

        def say(text: str) -> None:
            for file in (sys.stdout, report):
                print(text, file=file, flush=True)

        def settle(step: Step, deadline: float = deadline) -> str:
            if lacks := sorted(lacking.intersection(step.needs)):
                verdict, detail = "NOT RUN", f"needs {', '.join(lacks)}"
            else:
                verdict, detail = execute(step, logs, options.patience, deadline)
            say(f"{verdict:<8}{step.name}: " + detail.replace("\n", "\n" + " " * 10))
            return verdict

        say(machine.describe())
        with ThreadPoolExecutor(options.jobs) as pool:
            shared = [step for step in steps if not step.alone]
            shared.sort(key=lambda step: -step.seconds)
            kept = options.limit * SHARE_ALONE * (len(shared) < len(steps))
            verdicts = list(
                pool.map(lambda step: settle(step, deadline - kept), shared)
            )
        # The safe and the short ones first, so that a hang costs few others their turn.
        alone = sorted(
            (s for s in steps if s.alone), key=lambda s: (s.may_hang, s.seconds)
        )
        verdicts += [settle(step) for step in alone]
        passed, failed, not_run = map(verdicts.count, ["pass", "FAIL", "NOT RUN"])
        say(f"{passed} passed, {failed} failed, {not_run} not run; logs are in {logs}")
    sys.exit(1 if failed else 3 if not_run else 0)


if __name__ == "__main__":
    main()
