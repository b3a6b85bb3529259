"""For each line of input: a step that works, a kernel that never ends, or a crash."""

import ctypes
import resource
import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void scale(global int *data) { data[get_global_id(0)] *= 2; }
kernel void shift(global int *data) { data[get_global_id(0)] += 1; }
kernel void endless(global volatile int *data) { while (data[0] != -1); }
"""

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
buffer = cl.Buffer(context, flags, hostbuf=np.zeros(1, np.int32))


def infer(names):
    for name in names:
        kernels[name](queue, (1,), None, buffer)
    queue.finish()  # the wait


infer(["scale", "shift"])
print("ready", flush=True)
for line in sys.stdin:
    if line == "crash\n":
        kernels["shift"](queue, (1,), None, buffer)
        ctypes.string_at(0)
    infer(line.split())
    print("done", flush=True)
