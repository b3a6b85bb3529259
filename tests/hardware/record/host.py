"""The host side of a target: its pipes, its memory and its threads (x86-64)."""

import ctypes
import json
import os
import select
import signal
import struct
import threading
import time
from pathlib import Path

CONT, GETREGS, SETREGS, DETACH = 7, 12, 13, 17
GETREGSET, SETREGSET, SEIZE, INTERRUPT = 0x4204, 0x4205, 0x4206, 0x4207
RAX, ORIG_RAX, RIP, RSP = 10, 15, 16, 19
XSTATE, ALL_CHILDREN = 0x202, 0x40000000

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 2 + [ctypes.c_void_p] * 2


def ptrace(request, tid, address=0, data=0):
    if libc.ptrace(request, tid, address, data) < 0:
        raise OSError(ctypes.get_errno(), f"ptrace request {request:#x}")


def seize(tid):
    ptrace(SEIZE, tid)
    ptrace(INTERRUPT, tid)
    while (status := os.waitpid(tid, ALL_CHILDREN)[1]) >> 16 == 0:
        ptrace(CONT, tid, 0, os.WSTOPSIG(status))


class Log:
    """JSON Lines. The recorder and its client append to the same file."""

    def __init__(self, path, start):
        self.file, self.start = open(path, "a", buffering=1), start

    def __call__(self, kind, /, **fields):
        record = {"type": kind, "t": round(time.monotonic() - self.start, 6), **fields}
        self.file.write(json.dumps(record, separators=(",", ":")) + "\n")


class Target:
    def __init__(self, pid, commands, answers, log):
        self.pid, self.commands, self.answers, self.log = pid, commands, answers, log

    def tell(self, command):
        self.log("tell", command=command)
        os.write(self.commands, f"{command}\n".encode())

    def line(self, seconds):
        line = b""
        while select.select([self.answers], [], [], 1 if line else seconds)[0]:
            byte = os.read(self.answers, 1)
            if byte in b"\n":
                break
            line += byte
        return line.decode()

    def answer(self, seconds):
        if line := self.line(seconds):
            self.log("answer", **(answer := json.loads(line)))
            return answer

    def read(self, address, size):
        with open(f"/proc/{self.pid}/mem", "rb", 0) as memory:
            return os.pread(memory.fileno(), size, address)

    def write(self, address, data):
        with open(f"/proc/{self.pid}/mem", "r+b", 0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def threads(self):
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return {int(task.name): (task / "comm").read_text().strip() for task in tasks}


class Frozen(threading.Thread):
    """Stops threads for a block, but no longer than `seconds`: the block may need them."""

    def __init__(self, tids, seconds):
        super().__init__(daemon=True)
        self.tids, self.seconds, self.expired = list(tids), seconds, False
        self.stopped, self.finished = threading.Event(), threading.Event()

    def run(self):
        for tid in self.tids:
            seize(tid)
        self.stopped.set()
        self.expired = not self.finished.wait(self.seconds)
        for tid in self.tids:
            ptrace(DETACH, tid)

    def __enter__(self):
        self.start()
        if not self.stopped.wait(5):
            raise TimeoutError("the threads did not stop")
        return self

    def __exit__(self, *_):
        self.finished.set()
        self.join()


class Held:
    """The main thread, stopped. The others are not traced, and run."""

    def __init__(self, target):
        self.target, self.tid = target, target.pid
        seize(self.tid)

    def registers(self):
        registers = (ctypes.c_uint64 * 27)()
        ptrace(GETREGS, self.tid, 0, registers)
        return registers

    def run_until(self, wanted, meanwhile):
        ptrace(CONT, self.tid)
        while True:
            tid, status = os.waitpid(self.tid, ALL_CHILDREN | os.WNOHANG)
            if not tid:
                meanwhile(0.0005)
            elif not os.WIFSTOPPED(status):
                raise ChildProcessError(f"the target ended with status {status}")
            elif os.WSTOPSIG(status) == wanted:
                return self.registers()
            else:
                self.target.log("signal", number=os.WSTOPSIG(status))
                ptrace(CONT, self.tid, 0, os.WSTOPSIG(status))

    def run_to(self, address, meanwhile=time.sleep):
        original = self.target.read(address, 1)
        self.target.write(address, b"\xcc")
        registers = self.run_until(signal.SIGTRAP, meanwhile)
        self.target.write(address, original)
        registers[RIP] = address
        ptrace(SETREGS, self.tid, 0, registers)

    def call(self, address, meanwhile=time.sleep):
        """Calls a function without arguments, which returns to address 0."""
        saved, registers = self.registers(), self.registers()
        state = ctypes.create_string_buffer(1 << 14)
        vector = (ctypes.c_uint64 * 2)(ctypes.addressof(state), len(state))
        ptrace(GETREGSET, self.tid, XSTATE, vector)
        registers[RSP] = (saved[RSP] - 256 & ~15) - 8
        registers[RIP], registers[RAX], registers[ORIG_RAX] = address, 0, -1
        self.target.write(registers[RSP], struct.pack("Q", 0))
        ptrace(SETREGS, self.tid, 0, registers)
        if self.run_until(signal.SIGSEGV, meanwhile)[RIP]:
            raise ChildProcessError("the called function crashed")
        ptrace(SETREGSET, self.tid, XSTATE, vector)
        ptrace(SETREGS, self.tid, 0, saved)

    def release(self):
        self.target.log("release")
        ptrace(DETACH, self.tid)
