"""parked.py LIBRARY: parks a thread in each kind of call, prints their frames, and waits."""

import asyncio
import ctypes
import gc
import json
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
Callback = ctypes.CFUNCTYPE(ctypes.c_int)
arrived = []
gate = threading.Lock()


def park():
    return arrived.append(None), gate.acquire()


def chain():
    library.native_outer(Callback(middle))


def middle():
    return helper()


def helper():
    return library.native_inner(Callback(park))


def generators():
    def inner():
        yield 1
        yield park()

    def outer():
        yield from inner()

    return [each for each in outer()]


def coroutines():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


def run(source, file):
    exec(compile(source, file, "exec"), {"park": park})


def names():
    run("def café(): 行列()\ndef 行列(): 𠀀()\ndef 𠀀(): park()\ncafé()", "größe/Δ.py")


def subclassed_name():
    class Name(str):
        pass

    def renamed():
        park()

    field = "co_qualname" if sys.version_info >= (3, 11) else "co_name"
    renamed.__code__ = renamed.__code__.replace(**{field: Name("другой")})
    renamed()


def far_lines():
    run(
        "x = 1\n" * 300 + "\n" * 5000 + "(lambda _: park())(" + "\n" * 400 + "x)",
        "far.py",
    )


def deep(depth=150):
    return deep(depth - 1) if depth else sorted([0], key=lambda _: park())


def specialised():
    """Since 3.13 a hot call of a class puts a frame that never starts below __init__."""

    class Thing:
        def __init__(self, number):
            if number == 5000:
                park()

    for number in range(5001):
        Thing(number)


def not_started():
    """In 3.11 making a function's cells can start a collection, before its first line."""
    cells = [f"cell{number}" for number in range(200)]
    scope = {}
    exec(
        f"def has_cells():\n {'='.join(cells)}=0\n return lambda: ({','.join(cells)})",
        scope,
    )
    own = threading.get_ident()
    gc.collect()
    gc.callbacks.append(lambda *_: threading.get_ident() == own and park())
    gc.set_threshold(100)
    scope["has_cells"]()
    gc.callbacks.clear()
    park()


def listed(frame):
    while frame:
        code = frame.f_code
        yield [
            getattr(code, "co_qualname", code.co_name),
            code.co_filename,
            frame.f_lineno,
        ]
        frame = frame.f_back


def report():
    frames = {**sys._current_frames(), threading.get_ident(): sys._getframe(1)}
    threads = {
        thread.name: {
            "tid": thread.native_id,
            "frames": list(listed(frames[thread.ident])),
        }
        for thread in threading.enumerate()
    }
    print(json.dumps(threads), flush=True)
    return sys.stdin.fileno()


gate.acquire()
threading.stack_size(512 << 10)
cases = [
    chain,
    generators,
    coroutines,
    names,
    subclassed_name,
    far_lines,
    deep,
    specialised,
]
for count, case in enumerate([*cases, not_started]):
    threading.Thread(target=case, name=case.__name__, daemon=True).start()
    while len(arrived) == count:
        time.sleep(0.002)
ctypes.CDLL(None).read(report(), ctypes.create_string_buffer(1), 1)
