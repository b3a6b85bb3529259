"""Launches matmul from Python, beside a thread that waits."""

import ctypes
import sys
import threading
import time

cuda = ctypes.CDLL(sys.argv[1])
kernel = ctypes.c_void_p()
cuda.cuModuleGetFunction(ctypes.byref(kernel), None, b"matmul")


def multiply():
    cuda.cuLaunchKernel(kernel, 2, 3, 5, 7, 1, 1, 0, None, None, None)  # the launch


def serve():
    while True:
        multiply()
        time.sleep(0.01)


def answer():
    for _ in sys.stdin:
        print("pong", flush=True)


threading.Thread(target=serve, daemon=True).start()
print("ready", flush=True)
answer()
