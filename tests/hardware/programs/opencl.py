"""Rounds of one OpenCL kernel on the first platform, through ctypes."""

import json
import os
import sys
import time
from ctypes import CDLL, byref, c_char_p, c_float, c_size_t, c_void_p, sizeof

SOURCE = b"kernel void fill(global float *data, float value) { data[get_global_id(0)] = value; }"
ALL_DEVICES, READ_WRITE = c_size_t(0xFFFFFFFF), c_size_t(1)
cl = CDLL("libOpenCL.so.1")


def call(name, *arguments):
    result = getattr(cl, name)(*arguments)
    assert result == 0, f"{name} returned {result}"


def create(name, *arguments):
    function = getattr(cl, name)
    function.restype = c_void_p
    handle = function(*arguments, None)
    assert handle, f"{name} failed"
    return c_void_p(handle)


platform, device, host = c_void_p(), c_void_p(), (c_float * 64)()
size, value = c_size_t(sizeof(host)), c_float(2.5)
call("clGetPlatformIDs", 1, byref(platform), None)
call("clGetDeviceIDs", platform, ALL_DEVICES, 1, byref(device), None)
context = create("clCreateContext", None, 1, byref(device), None, None)
queue = create("clCreateCommandQueue", context, device, c_size_t(0))
program = create("clCreateProgramWithSource", context, 1, byref(c_char_p(SOURCE)), None)
call("clBuildProgram", program, 0, None, b"-cl-kernel-arg-info", None, None)
kernel = create("clCreateKernel", program, b"fill")
data = create("clCreateBuffer", context, READ_WRITE, size, None)


def work():
    started = time.monotonic_ns()
    for index, argument in enumerate([data, value]):
        call(
            "clSetKernelArg", kernel, index, c_size_t(sizeof(argument)), byref(argument)
        )
    shape = byref(c_size_t(64)), byref(c_size_t(16))
    call("clEnqueueNDRangeKernel", queue, kernel, 1, None, *shape, 0, None, None)
    call("clEnqueueReadBuffer", queue, data, 1, c_size_t(0), size, host, 0, None, None)
    assert list(host) == [2.5] * 64
    print(json.dumps({"pid": os.getpid(), "from": started, "to": time.monotonic_ns()}))


work()
for _ in sys.stdin:
    work()
