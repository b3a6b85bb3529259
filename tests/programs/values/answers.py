"""Runs in gdb: stops the program, and writes cores with what gdb sees in them."""

import json
import os

import gdb

with open("questions.json") as file:
    QUESTIONS = json.load(file)

MAX_ELEMENTS = 6
SCALARS = (
    gdb.TYPE_CODE_INT,
    gdb.TYPE_CODE_CHAR,
    gdb.TYPE_CODE_BOOL,
    gdb.TYPE_CODE_ENUM,
)
stops = []


def run(command):
    return gdb.execute(command, to_string=True).rstrip("\n")


def leaves(path, value, depth=0):
    """Yields an expression for each number in a value, and that number, or None if it is gone."""
    kind = value.type.strip_typedefs()
    try:
        if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            yield from leaves(path, value.referenced_value(), depth + 1)
        elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for field in kind.fields():
                if field.is_base_class or not (field.name or field.artificial):
                    yield from leaves(path, value[field], depth)
                elif field.name and not field.artificial and hasattr(field, "bitpos"):
                    yield from leaves(f"{path}.{field.name}", value[field], depth)
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            count = kind.range()[1] + 1
            for index in range(count)[:: max(1, count // MAX_ELEMENTS)]:
                yield from leaves(f"{path}[{index}]", value[index], depth)
        elif kind.code == gdb.TYPE_CODE_FLT:
            yield (
                f"(double) {path}",
                None if value.is_optimized_out else repr(float(value)),
            )
        elif kind.code in (*SCALARS, gdb.TYPE_CODE_PTR):
            text = value.format_string(format="x")
            yield path, text if text.startswith("0x") else None
            if "synthetic" in text and depth == 0:
                yield from leaves(f"(*{path})", value.dereference(), depth + 1)
    except gdb.error:
        yield path, None


def variables(frame):
    """Those that no other hides."""
    found, block = {}, frame.block()
    while True:
        for symbol in block:
            is_variable = symbol.is_variable or symbol.is_argument or symbol.is_constant
            if is_variable and symbol.name.isidentifier():
                found.setdefault(symbol.name, symbol)
        if block.function:
            return found
        block = block.superblock


def describe(frame, with_text):
    frame.select()
    found = []
    for name, symbol in variables(frame).items():
        try:
            found += leaves(name, symbol.value(frame))
        except gdb.error:
            found.append((name, None))
    listed = (
        [run(f"info {what}").split("\n") for what in ("args", "locals")]
        if with_text
        else []
    )
    return {
        "function": frame.name(),
        "address": frame.pc(),
        "leaves": found,
        "listed": listed,
    }


def save():
    core = os.path.abspath(f"core.{len(stops)}")
    run(f"gcore {core}")
    return core


def stop(with_text):
    frame, frames = gdb.newest_frame(), []
    while frame and (with_text or len(frames) < 3):
        if frame.type() != gdb.TAILCALL_FRAME and frame.function():
            frames.append(describe(frame, with_text))
        frame = frame.older()
    stops.append({"core": save(), "frames": frames})


def answer(function, command):
    run(f"frame function {function}")
    try:
        return run(command).split(" = ", 1)[1]
    except gdb.error as error:
        return f"error: {error}"


for setting in (
    "width 0",
    "height 0",
    "print entry-values no",
    "debug-file-directory /dev/null",
):
    run(f"set {setting}")
run("break stop_here")
run("run")
stop(True)
answers = [answer(*question) for question in QUESTIONS["commands"]]
if QUESTIONS["steps"]:
    run("tbreak *stepped")
    run("continue")
    for _ in range(QUESTIONS["steps"]):
        stop(False)
        run("stepi")
for function in QUESTIONS["finishes"]:
    run(f"tbreak {function}")
    run("continue")
    stops.append({"core": save(), "frames": []})
    # gdb 13's `finish` crashes on some of Rust's results.
    run(f"tbreak *{gdb.newest_frame().older().pc()}")
    run("continue")
    stops.append({"core": save(), "frames": []})
with open("answers.json", "w") as file:
    json.dump({"stops": stops, "answers": answers}, file)
