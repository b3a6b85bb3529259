"""pack.py RAW FOLDER: makes raw recordings fit to commit. It needs cuda-gdb, but no GPU."""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import elf

HERE = Path(__file__).resolve().parent
GLOBAL_MEMORY, ORIGINAL_IMAGE, RELOCATED_IMAGE = (0x80000000 + n for n in (2, 6, 7))
# What our programs allocate is smaller. The rest is the driver's, and may hold its code.
LARGEST_ALLOCATION = 4096


def without_vendor_code(core):
    """Zeroes the driver's own modules and memory. Every section keeps its place and size."""
    blanked = bytearray(core)
    for section in elf.sections(core):
        if section.type in (ORIGINAL_IMAGE, RELOCATED_IMAGE):
            ours = "blend" in elf.functions(elf.contents(core, section))
        else:
            ours = section.type != GLOBAL_MEMORY or section.size <= LARGEST_ALLOCATION
        if not ours:
            blanked[section.offset : section.offset + section.size] = bytes(
                section.size
            )
    return bytes(blanked)


def description(core):
    """What cuda-gdb prints, with each command before its output."""
    command = ["cuda-gdb", "-nx", "-batch", "-ex", "target cudacore core"]
    for line in (HERE / "describe.gdb").read_text().splitlines():
        if not line.startswith("#"):
            command += ["-ex", f"echo (cuda-gdb) {line}\\n", "-ex", line]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "core").write_bytes(core)
        shutil.copy(HERE / "kernels.cu", folder)
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=folder, timeout=60, **merged).stdout


def pack(raw, folder):
    def save(name, data):
        (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))

    folder.mkdir(parents=True, exist_ok=True)
    for path in [*raw.glob("*.jsonl"), *raw.glob("*.cubin")]:
        save(path.name, path.read_bytes())
    for path in raw.glob("*.core"):
        core = without_vendor_code(path.read_bytes())
        save(path.name, core)
        save(f"{path.stem}.cuda-gdb.txt", description(core))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    pack(*map(Path, sys.argv[1:]))
