"""The CUDA debugger API and libcuda's debugger variables, with every use logged."""

import ctypes
import struct
import threading
import time
from ctypes import byref, c_uint32, c_uint64, c_void_p
from pathlib import Path

from slots import SLOTS

NO_EVENT = 0x16


class Out:
    """An argument that the call fills. Code that is not ours must stay out of the log."""

    def __init__(self, size, logged=True):
        self.size, self.logged = size, logged
        self.buffer = ctypes.create_string_buffer(size + 256)

    @property
    def data(self):
        return self.buffer.raw[: self.size]

    def described(self):
        content = {"hex": self.data.rstrip(b"\0").hex()} if self.logged else {}
        return {"out": self.size, **content}


def libcuda_of(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if "/libcuda.so" in line:
            return line.split()[-1], int(line.split("-")[0], 16)
    raise LookupError(f"process {pid} has no libcuda")


class Api:
    def __init__(self, target):
        self.target, self.log = target, target.log
        path, base = libcuda_of(target.pid)
        self.cuda = ctypes.CDLL(path)
        self.shift = base - libcuda_of("self")[1]
        self.version = [c_uint32() for _ in range(3)]
        self.cuda.cudbgGetAPIVersion(*map(byref, self.version))
        self.woken = threading.Event()
        self.callback = ctypes.CFUNCTYPE(None, c_void_p)(self.wake)

    def wake(self, _):
        self.log("callback")
        self.woken.set()

    def open_table(self):
        self.table = ctypes.POINTER(c_void_p)()
        result = self.cuda.cudbgGetAPI(*self.version, byref(self.table))
        self.log("table", version=[part.value for part in self.version], result=result)

    def address(self, symbol):
        return ctypes.cast(self.cuda[symbol], c_void_p).value + self.shift

    def get(self, symbol, layout="I"):
        data = self.target.read(self.address(symbol), struct.calcsize(layout))
        (value,) = struct.unpack(layout, data)
        self.log("get", symbol=symbol, value=value)
        return value

    def set(self, symbol, value, here_too=False):
        self.log("set", symbol=symbol, value=value, here_too=here_too)
        self.target.write(self.address(symbol), struct.pack("I", value))
        if here_too:
            c_uint32.in_dll(self.cuda, symbol).value = value

    def __call__(self, name, *arguments):
        def passed(argument):
            if isinstance(argument, Out):
                return argument.buffer
            return c_uint64(argument) if isinstance(argument, int) else argument

        def described(argument):
            if isinstance(argument, Out):
                return argument.described()
            if isinstance(argument, bytes):
                return {"in": len(argument), "hex": argument.hex()}
            return argument if isinstance(argument, int) else "callback"

        function = ctypes.CFUNCTYPE(c_uint32)(self.table[SLOTS[name]])
        start = time.monotonic()
        result = function(*map(passed, arguments))
        us = round((time.monotonic() - start) * 1e6)
        logged = [described(argument) for argument in arguments]
        self.log(
            "call", name=name, slot=SLOTS[name], arguments=logged, result=result, us=us
        )
        if result not in (0, NO_EVENT) and name != "getErrorStringEx":
            self("getErrorStringEx", Out(512), 512, Out(4))
        return result

    def number(self, name, *arguments, size=4):
        """For a call whose last argument receives a number. None if it fails."""
        out = Out(size)
        return (
            None if self(name, *arguments, out) else int.from_bytes(out.data, "little")
        )
