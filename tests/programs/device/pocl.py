"""Runs the kernel sums of pocl.cl through pyopencl, and checks its result."""

from pathlib import Path

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()
out = np.zeros(32, np.int32)
buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, out.nbytes)
program.sums(queue, (32,), (8,), buffer, np.int32(3), cl.LocalMemory(32))
cl.enqueue_copy(queue, out, buffer)
ids = np.arange(32).reshape(4, 8)
expected = (ids + 3).sum(axis=1, keepdims=True) + 10 * np.roll(ids, -1, axis=1)
assert (out == expected.ravel()).all()
print("all is right")
