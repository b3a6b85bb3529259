"""Keeps small cores and logs of the debugger API under logs/fixtures, fit to commit."""

import gzip
import struct
from pathlib import Path

SECTION = struct.Struct("<IIQQQQIIQQ")
GLOBAL_MEMORY, ORIGINAL_IMAGE, RELOCATED_IMAGE = (0x80000000 + n for n in (2, 6, 7))
# What our programs allocate is smaller. The rest is the driver's, and may hold its code.
LARGEST_ALLOCATION = 4096
OUR_KERNELS = [b".text.matmul\0", b".text.spin\0"]


def without_vendor_code(core: bytes) -> bytes:
    """Zeroes the driver's own modules and memory. Every section keeps its place and size."""
    (start,) = struct.unpack_from("<Q", core, 40)
    count = struct.unpack_from("<H", core, 60)[0] or SECTION.unpack_from(core, start)[5]
    blanked = bytearray(core)
    for row in SECTION.iter_unpack(core[start : start + count * SECTION.size]):
        kind, offset, size = row[1], row[4], row[5]
        if kind in (ORIGINAL_IMAGE, RELOCATED_IMAGE):
            is_ours = any(name in core[offset : offset + size] for name in OUR_KERNELS)
        else:
            is_ours = kind != GLOBAL_MEMORY or size <= LARGEST_ALLOCATION
        if not is_ours:
            blanked[offset : offset + size] = bytes(size)
    return bytes(blanked)


def keep(folder: Path) -> None:
    """From a step's folder, whether it passed or not. The cores there are large, and are removed."""
    kept = folder.parent / "fixtures"
    for path in [
        *folder.glob("*.gpucore"),
        *folder.glob("cuda-gdb.txt"),
        *folder.glob("api.jsonl"),
    ]:
        data = path.read_bytes()
        if path.suffix == ".gpucore":
            try:
                data = without_vendor_code(data)
            except struct.error:
                continue
            path.unlink()
        kept.mkdir(exist_ok=True)
        name = Path(kept, f"{folder.name}.{path.name}.gz")
        name.write_bytes(gzip.compress(data, compresslevel=3, mtime=0))
