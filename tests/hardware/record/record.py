"""record.py FOLDER [NAME[+OPTION]...]...: makes the recordings of docs/nvidia.md, on an NVIDIA GPU."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path

from api import libcuda_of
from host import Frozen, Log, Target
from pack import pack

HERE = Path(__file__).resolve().parent
DEBUG, OPTIMISED = ["./target", "debug.cubin"], ["./target", "optimised.cubin"]
TORCH = [sys.executable, str(HERE / "torch_target.py")]


def build():
    """In the current folder, whose name is the only one that gets into the cubins."""
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    toolkit = next(toolkit.glob("targets/x86_64*"), toolkit)
    ctypes.CDLL("libcuda.so.1")
    libcuda = libcuda_of("self")[0]
    nvcc = [
        "nvcc",
        "-cubin",
        "-arch=sm_90",
        shutil.copy(HERE / "kernels.cu", "kernels.cu"),
    ]
    commands = [
        [*nvcc, "-G", "-o", "debug.cubin"],
        [*nvcc, "-lineinfo", "-o", "optimised.cubin"],
    ]
    for name in ("target", "memory"):
        gcc = ["gcc", "-O1", "-Wall", "-pthread", f"-I{toolkit}/include"]
        commands.append([*gcc, HERE / f"{name}.c", libcuda, "-o", name])
    if any([process.wait() for process in list(map(subprocess.Popen, commands))]):
        sys.exit("the build failed")


@contextlib.contextmanager
def started(name, command, patience=3, must_succeed=False, **environment):
    log = Log(f"{name}.jsonl", time.monotonic())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with open(f"{name}.stderr", "a") as errors:
        process = subprocess.Popen(
            command,
            **pipes,
            stderr=errors,
            env=os.environ | environment,
            process_group=0,
        )
    try:
        yield Target(process.pid, process.stdin.fileno(), process.stdout.fileno(), log)
    finally:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        log("exit", status=process.returncode)
        # The group has the helper too, which the driver may have forked.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(20)
    if must_succeed and process.returncode:
        raise RuntimeError(f"the program ended with status {process.returncode}")


def debug(target, scenario, name, limit, options):
    pipes = target.commands, target.answers
    words = (
        scenario,
        f"{name}.jsonl",
        target.log.start,
        limit,
        target.pid,
        *pipes,
        *options,
    )
    client = [sys.executable, "-B", HERE / "client.py", *map(str, words)]
    with open(f"{name}.stderr", "a") as errors:
        status = subprocess.run(
            client, pass_fds=pipes, stdout=errors, stderr=errors
        ).returncode
    target.log("client_exit", scenario=scenario, status=status)
    return status


def session(scenario, command, *options, name, limit=12, rescue=None):
    with started(name, command, 1.5) as target, contextlib.suppress(BrokenPipeError):
        if not target.answer(60):
            raise RuntimeError("the program did not start")
        if debug(target, scenario, name, limit, options) not in (0, -signal.SIGKILL):
            raise RuntimeError("the client failed")
        # Does the target still work? A client killed at a breakpoint has left a launch open.
        for word in [None] * (scenario == "killed") + ["launch", "load", "burst"]:
            if word:
                target.tell(word)
            if not target.answer(3):
                target.log("stuck", threads=target.threads())
                if not rescue:
                    return
                debug(target, rescue, name, 6, options)
                if not target.answer(2):
                    return
        target.tell("quit")


def core(command, last, *, name):
    environment = {
        "CUDA_COREDUMP_FILE": f"{name}.core",
        "CUDA_COREDUMP_PIPE": "trigger",
    }
    cause = "COREDUMP_ON_EXCEPTION" if last == "fault" else "USER_TRIGGERED_COREDUMP"
    environment[f"CUDA_ENABLE_{cause}"] = "1"
    environment["CUDA_COREDUMP_GENERATION_FLAGS"] = "skip_abort"
    with started(name, command, 12, **environment) as target:
        for word in ("load", "launch", last):
            target.answer(20)
            target.tell(word)
        if last == "long":
            time.sleep(0.2)
            trigger = os.open("trigger", os.O_WRONLY | os.O_NONBLOCK)
            os.write(trigger, b"1")
            os.close(trigger)
        while (line := target.line(15)) and not line.startswith("{"):
            pass
        target.log("output", line=line)
        with contextlib.suppress(BrokenPipeError):
            target.tell("quit")
    if not Path(f"{name}.core").exists():
        raise RuntimeError("the driver wrote no core")


def memory(command, *, name, **environment):
    with (
        started(name, command, 10, True, **environment) as target,
        contextlib.ExitStack() as frozen,
    ):
        while line := target.line(40):
            if line == "freeze":
                frozen.enter_context(
                    Frozen(target.threads().keys() - {target.pid}, 0.15)
                )
            elif line == "thaw":
                frozen.close()
            else:
                target.log.file.write(f"{line}\n")
                continue
            os.write(target.commands, b"\n")


def tensors(expandable):
    setting = f"expandable_segments:{expandable}"
    command = [sys.executable, HERE / "torch_memory.py"]
    return partial(memory, command, PYTORCH_CUDA_ALLOC_CONF=setting)


RECORDINGS = {
    "memory": partial(memory, ["./memory", "optimised.cubin"]),
    "fault-debug": partial(core, DEBUG, "fault"),
    "fault-optimised": partial(core, OPTIMISED, "fault"),
    "triggered": partial(core, DEBUG, "long"),
    "memory-torch": tensors(False),
    "memory-torch-expandable": tensors(True),
    "start": partial(session, "start", DEBUG),
    "held": partial(session, "held", DEBUG),
    "first-launch": partial(session, "first_launch", OPTIMISED),
    "unnamed": partial(session, "unnamed", OPTIMISED),
    "running": partial(session, "running", OPTIMISED),
    "exception": partial(session, "exception", DEBUG),
    "frozen": partial(session, "frozen", DEBUG),
    "frozen-attach": partial(session, "frozen_attach", DEBUG),
    "torch": partial(session, "unnamed", TORCH, "patient", limit=40),
    "killed-idle": partial(session, "killed_idle", DEBUG, rescue="disown"),
    "killed": partial(session, "killed", DEBUG, rescue="disown"),
    "killed-adopted": partial(session, "killed", DEBUG, rescue="adopt"),
}


def record(folder, names):
    """One at a time, since debug sessions disturb each other. Returns those that failed."""
    failed = []
    with tempfile.TemporaryDirectory(prefix="record-") as raw, contextlib.chdir(raw):
        build()
        for name in names:
            print(name, flush=True)
            try:
                recording, *options = name.split("+")
                RECORDINGS[recording](*options, name=name)
            except (OSError, RuntimeError, subprocess.SubprocessError):
                traceback.print_exc()
                print(Path(f"{name}.stderr").read_text(), file=sys.stderr)
                failed.append(name)
        pack(Path(raw), folder)
    return failed


if __name__ == "__main__":
    names = sys.argv[2:] or RECORDINGS
    if len(sys.argv) < 2 or not RECORDINGS.keys() >= {
        name.split("+")[0] for name in names
    }:
        sys.exit(f"{__doc__}\nThe names: {' '.join(RECORDINGS)}")
    if failed := record(Path(sys.argv[1]).resolve(), names):
        sys.exit(f"failed: {' '.join(failed)}")
