"""The program of the manual's examples: one matrix product, or with an argument one after another."""

import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

SIDE = 64

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
matmul = (
    cl.Program(context, Path("matmul.cl").read_text()).build(cache_dir=False).matmul
)
ones = np.ones((SIDE, SIDE), np.float32)
a, b, c = (
    cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=ones) for _ in range(3)
)


def multiply():
    product = np.empty_like(ones)
    matmul(queue, (SIDE, SIDE), (16, 16), a, b, c, np.int32(SIDE))
    cl.enqueue_copy(queue, product, c)
    assert (product == SIDE).all()


multiply()
print("ready", flush=True)
while sys.argv[1:]:
    time.sleep(0.05)
    multiply()
