"""What this machine has."""

import functools
import glob
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
from pathlib import Path

LIBRARY_FOLDERS = [
    *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
    *["/usr/lib/x86_64-linux-gnu", "/usr/lib64"],
    *["/usr/local/nvidia/lib64", "/usr/local/cuda/lib64"],
]


def output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


@functools.cache
def gpu() -> str:
    query = "--query-gpu=name,driver_version"
    return output_of("nvidia-smi", query, "--format=csv,noheader")


@functools.cache
def architecture() -> str:
    query = "--query-gpu=compute_cap"
    version = output_of("nvidia-smi", query, "--format=csv,noheader") or "9.0"
    return "sm_" + version.split()[0].replace(".", "")


def tool(name: str) -> str | None:
    return shutil.which(name) or shutil.which(f"/usr/local/cuda/bin/{name}")


def nvcc() -> str | None:
    return tool("nvcc")


def library(name: str) -> str | None:
    found = (glob.glob(f"{folder}/{name}") for folder in LIBRARY_FOLDERS if folder)
    return next((paths[0] for paths in found if paths), None)


def has_bpf() -> int:
    """Asks the host, not acctrace: a broken acctrace must fail its steps."""
    status = Path("/proc/self/status").read_text()
    capabilities = int(status.split("CapEff:")[1].split()[0], 16)
    has_uprobes = Path("/sys/bus/event_source/devices/uprobe").exists()
    return has_uprobes and capabilities >> 21 & 1  # CAP_SYS_ADMIN


PACKAGES = ["torch", "triton", "jax", "cupy"]
NEEDS = {
    "gpu": gpu,
    "nvcc": nvcc,
    "bpf": has_bpf,
    "cuda-gdb": lambda: tool("cuda-gdb"),
    "compat": Path(__file__).with_name("compat.tar.xz").exists,
    "opencl": lambda: library("libnvidia-opencl.so*") and library("libOpenCL.so.1"),
    **{name: functools.partial(importlib.util.find_spec, name) for name in PACKAGES},
}


def describe() -> str:
    facts = [gpu() or "no GPU", f"Linux {platform.release()}"]
    facts.append(f"Python {platform.python_version()}")
    if nvcc():
        facts.append(
            "nvcc " + output_of(nvcc(), "--version").split(", V")[-1].split()[0]
        )
    for name in PACKAGES:
        try:
            facts.append(f"{name} {importlib.metadata.version(name)}")
        except importlib.metadata.PackageNotFoundError:
            pass
    return "; ".join(facts)
