"""A PyTorch service that checks its own results. One thread multiplies, and another keeps busy.

An answer comes once both have served more requests, with the longest pause since the last answer.
"""

import json
import os
import sys
import threading
import time

import torch

served, longest_pause = {}, 0


def project(batch, weights):
    return torch.relu(batch @ weights)


def normalise(batch, weights):
    return (batch + weights).softmax(1)


def serve(handler):
    global longest_pause
    with torch.cuda.stream(torch.cuda.Stream()):
        inputs = torch.randn(2, 512, 512, device="cuda", dtype=torch.bfloat16)
        expected = handler(*inputs).cpu()
        while True:
            started = time.monotonic()
            assert torch.equal(handler(*inputs).cpu(), expected), "a result is wrong"
            time.sleep(0.002)
            longest_pause = max(longest_pause, time.monotonic() - started)
            served[handler] += 1


def answer():
    global longest_pause
    before = dict(served)
    while any(served[handler] < count + 10 for handler, count in before.items()):
        time.sleep(0.005)
    print(json.dumps({"pid": os.getpid(), "pause_ms": round(longest_pause * 1000)}))
    longest_pause = 0


def fail(failure):
    sys.excepthook(*failure[:3])
    os._exit(1)


threading.excepthook = fail
torch.set_num_threads(1)
torch.cuda.init()
for handler in (project, normalise):
    served[handler] = 0
    threading.Thread(target=serve, args=[handler]).start()
answer()
for _ in sys.stdin:
    answer()
os._exit(0)
