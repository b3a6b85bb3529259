"""service.py LIBRARY: 200 threads, of which one launches matmul.

Each line of input is answered with the longest stall since the last one, in nanoseconds.
"""

import ctypes
import json
import os
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
library.start.restype = ctypes.c_void_p
library.longest_stall.restype = ctypes.c_long


def serve_products(kernel):
    while True:
        library.launch_matmul(kernel)
        time.sleep(0.01)


def wait_for_request(number):
    time.sleep(0.5 + number / 400)
    return json.dumps({"worker": number})


def serve_requests(number):
    while True:
        json.loads(wait_for_request(number))


threading.Thread(target=serve_products, args=[ctypes.c_void_p(library.start())]).start()
for number in range(198):
    threading.Thread(target=serve_requests, args=[number]).start()
library.longest_stall()
print("ready", flush=True)
for _ in sys.stdin:
    print("pong", library.longest_stall(), flush=True)
os._exit(0)
