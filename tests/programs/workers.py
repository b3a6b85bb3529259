"""workers.py METHOD: after a line of input, three workers launch five times each on OpenCL."""

import multiprocessing
import sys


def work():
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    kernel = cl.Program(context, "kernel void idle() {}").build().idle
    for _ in range(5):
        cl.enqueue_nd_range_kernel(queue, kernel, (4,), None)
    queue.finish()


if __name__ == "__main__":
    # A forked worker inherits the runtime; the others load their own.
    import pyopencl  # noqa: F401

    print("ready", flush=True)
    sys.stdin.readline()
    starter = multiprocessing.get_context(sys.argv[1])
    workers = [starter.Process(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
