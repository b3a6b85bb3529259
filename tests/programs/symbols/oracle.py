"""Run by gdb at a crash: writes its stacks, and its places for the breakpoints in asked.json."""

import json

import gdb

KINDS = {
    gdb.INLINE_FRAME: "inlined",
    gdb.SIGTRAMP_FRAME: "signal",
    gdb.TAILCALL_FRAME: "tail",
}


def frames():
    frame = gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        yield {
            "address": frame.pc(),
            "function": frame.name(),
            "file": place.symtab and place.symtab.filename,
            "line": place.line or None,
            "kind": KINDS.get(frame.type(), "call"),
            "registers": [
                register(frame, name) for name in ("rbx", "rbp", "rsp", "r12")
            ],
        }
        frame = frame.older()


def register(frame, name):
    value = frame.read_register(name)
    return None if value.is_optimized_out else int(value) % 2**64


def places(where):
    try:
        point = gdb.Breakpoint(where, internal=True)
    except gdb.error:
        return []
    found = sorted({location.address for location in point.locations})
    point.delete()
    return found


stacks = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    stacks[thread.ptid[1]] = list(frames())
with open("asked.json") as file:
    asked = json.load(file)
# Each look-up would go through the libraries' debug information too, which is slow.
if not asked["in_libraries"]:
    gdb.execute("nosharedlibrary")
with open("answers.json", "w") as answers:
    json.dump(
        {"stacks": stacks, "places": {at: places(at) for at in asked["places"]}},
        answers,
    )
