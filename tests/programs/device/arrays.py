"""numpy's view of arrays of every type.

arrays.py make FOLDER: writes them to FOLDER/raw, and prints each one's type, offset and bytes.
arrays.py check FOLDER: compares them with FOLDER/N.json from `stats`, and FOLDER/N.npy from `dump`.
"""

import json
import math
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

# The bits of the fraction, the bias, and the codes that are no finite number.
EIGHT_BIT = {
    "e4m3": (3, 7, {0x7F: math.nan, 0xFF: math.nan}),
    "e5m2": (
        2,
        15,
        {0x7C: math.inf, 0xFC: -math.inf}
        | dict.fromkeys(b"\x7d\x7e\x7f\xfd\xfe\xff", math.nan),
    ),
    "e4m3fnuz": (3, 8, {0x80: math.nan}),
    "e5m2fnuz": (2, 16, {0x80: math.nan}),
}


def eight_bit(name, code):
    bits, bias, special = EIGHT_BIT[name]
    exponent, fraction = divmod(code % 128, 2**bits)
    if exponent:
        size = (1 + fraction / 2**bits) * 2.0 ** (exponent - bias)
    else:
        size = fraction / 2**bits * 2.0 ** (1 - bias)
    return special.get(code, -size if code >= 128 else size)


def arrays():
    """The type's name, the stored array, and its numbers."""
    random = np.random.default_rng(1)
    for name in EIGHT_BIT:
        numbers = np.array([eight_bit(name, code) for code in range(256)], np.float32)
        yield name, np.arange(256, dtype=np.uint8), numbers
    codes = np.arange(1 << 16, dtype=np.uint16)
    yield "bf16", codes, (codes.astype(np.uint32) << 16).view(np.float32)
    # More than one read takes, with a range that grows all along.
    long = (random.normal(size=1_200_000) * np.linspace(0, 50, 1_200_000) + 3).astype(
        np.float32
    )
    long[[1_100_000, 1_100_001, 1_190_000]] = [math.nan, -math.inf, math.nan]
    plain = [
        codes.view(np.float16),
        long,
        np.full(5, math.nan, np.float32),
        np.full(3, -0.0, np.float32),
        random.uniform(1e307, 1.7e308, 1000),
        np.frombuffer(random.bytes(80_000), np.float64),
    ]
    plain += [
        np.frombuffer(random.bytes(8000), f"{kind}{size}")
        for kind in "iu"
        for size in "1248"
    ]
    plain += [
        np.array([-(2**63), 2**63 - 1, 0]),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
    ]
    for array in plain:
        yield f"{array.dtype.kind}{array.itemsize * 8}", array, array


def make(folder):
    offset = 0
    with open(folder / "raw", "wb") as raw:
        for name, stored, _ in arrays():
            print(name, offset, stored.nbytes)
            offset += raw.write(stored.tobytes())


def exact(number):
    return int(number) if isinstance(number, str) else number


def check_statistics(numbers, found):
    finite = numbers[np.isfinite(numbers)].tolist()
    assert (found["count"], found["zeros"]) == (numbers.size, finite.count(0))
    for key, mask in [("nan", np.isnan(numbers)), ("inf", np.isinf(numbers))]:
        assert found[key] == {
            "count": mask.sum(),
            "first": mask.argmax() if mask.any() else None,
        }
    low, high = min(finite, default=None), max(finite, default=None)
    assert (exact(found["min"]), exact(found["max"])) == (low, high)
    if finite:
        total = (
            math.fsum(finite) if numbers.itemsize < 8 else sum(map(Fraction, finite))
        )
        assert math.isclose(
            found["mean"], total / len(finite), rel_tol=1e-12, abs_tol=1e-12
        )
    else:
        assert found["mean"] is None
    histogram = found["histogram"]
    assert sum(each["count"] for each in histogram) == (
        len(finite) if low != high else 0
    )
    finite = np.array(finite, float if numbers.dtype.kind == "f" else object)
    for each in histogram:
        within = (finite >= exact(each["from"])) & (finite < exact(each["to"]))
        assert each["count"] == within.sum()


def check(folder):
    for index, (name, _, numbers) in enumerate(arrays()):
        found = json.loads((folder / f"{index}.json").read_text())["value"]
        print(index, found, file=sys.stderr)
        assert found["element"] == name and "note" not in found
        check_statistics(numbers, found)
        dumped = np.load(folder / f"{index}.npy")
        assert dumped.dtype == numbers.dtype
        assert np.array_equal(dumped, numbers, equal_nan=True)
        assert np.array_equal(
            np.signbit(dumped[dumped == 0]), np.signbit(numbers[numbers == 0])
        )


if __name__ == "__main__":
    {"make": make, "check": check}[sys.argv[1]](Path(sys.argv[2]))
