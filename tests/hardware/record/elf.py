"""As much of ELF64 as cubins and GPU cores need."""

import struct
from collections import namedtuple

HEADER = struct.Struct("<IIQQQQIIQQ")
Section = namedtuple(
    "Section", "name type flags address offset size link info align row"
)
SYMBOL_TABLE, FUNCTION = 2, 2


def sections(image):
    (start,), (count,) = (
        struct.unpack_from("Q", image, 40),
        struct.unpack_from("H", image, 60),
    )
    rows = image[start : start + count * HEADER.size]
    return [Section(*row) for row in HEADER.iter_unpack(rows)]


def contents(image, section):
    return image[section.offset : section.offset + section.size]


def functions(image):
    """Maps each function's name to its section's index and its value."""
    found, table = {}, sections(image)
    for symbols in (section for section in table if section.type == SYMBOL_TABLE):
        names = contents(image, table[symbols.link])
        for name, info, _, index, value, _ in struct.iter_unpack(
            "<IBBHQQ", contents(image, symbols)
        ):
            if info & 15 == FUNCTION:
                found[names[name : names.index(0, name)].decode()] = index, value
    return found
