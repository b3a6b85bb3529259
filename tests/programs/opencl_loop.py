"""For each line of input, launches two kernels that are older than any tracer and one new one."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void scale(global float *data, float factor) { data[get_global_id(0)] *= factor; }
kernel void shift(global float *data, float amount) { data[get_global_id(0)] += amount; }
kernel void negate(global float *data) { data[get_global_id(0)] *= -1; }
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
scale, shift = cl.Kernel(program, "scale"), cl.Kernel(program, "shift")


def step():
    values = np.ones(64, np.float32)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffer = cl.Buffer(context, flags, hostbuf=values)
    scale(queue, values.shape, None, buffer, np.float32(3))
    shift(queue, values.shape, None, buffer, np.float32(1))
    cl.Kernel(program, "negate")(queue, values.shape, None, buffer)
    cl.enqueue_copy(queue, values, buffer)
    assert (values == -4).all()


step()
print("ready", flush=True)
for _ in sys.stdin:
    step()
    print("stepped", flush=True)
