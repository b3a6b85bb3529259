"""workloads.py NAME: rounds of one kind of work, which PyTorch's profiler can watch.

The input "profile" runs a round under the profiler, "time" times many, "cold" runs kernels that
the warm-up did not load, and "kinds HANDLE..." asks the driver what those handles are.
"""

import ctypes
import json
import os
import statistics
import sys
import time

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import torch  # noqa: E402
from torch import nn  # noqa: E402

FACTS = {}


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def eager():
    x = random(300, 500)
    return lambda: (x + 1).relu().softmax(1).sort().values.cumsum(0).sum()


def cublas():
    pairs = [random(2, 512, 512, dtype=t) for t in (torch.float32, torch.bfloat16)]
    return lambda: [
        (a @ b, a @ b[0], nn.functional.linear(a, b, a[0])) for a, b in pairs
    ]


def cudnn():
    convolution = nn.Conv2d(16, 32, 3).cuda().half()
    image = random(8, 16, 64, 64, dtype=torch.half).requires_grad_()
    q = random(2, 4, 128, 64, dtype=torch.half)

    def work():
        convolution(image).sum().backward()
        nn.functional.scaled_dot_product_attention(q, q, q)

    return work


def triton():
    from triton_kernel import shift

    x = random(1000)
    FACTS["data"] = x.data_ptr()
    return lambda: shift[(4,)](x, 0.5, 1000, BLOCK=256)


def compiled():
    x = random(256, 256)
    function = torch.compile(lambda x: (x @ x).sin().softmax(1))
    return lambda: function(x)


def graph():
    x, captured = random(256, 256, dtype=torch.bfloat16), torch.cuda.CUDAGraph()
    (x @ x).relu().sum()
    with torch.cuda.graph(captured):
        (x @ x).relu().sum()
    return captured.replay


def training():
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10)).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    batch, labels = torch.randn(64, 256), torch.arange(64, device="cuda") % 10

    def work():
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(batch.cuda()), labels)
        loss.backward()
        optimiser.step()
        assert loss.item() < 10

    return work


def cupy():
    import cupy

    x = cupy.ones((100, 100), dtype="float32")
    return lambda: (x * 2 + x).sum()


def jax():
    import jax

    def layers(x):
        for _ in range(4):
            x = jax.nn.softmax(x @ x)
        return x

    x, function = jax.numpy.ones((128, 128)), jax.jit(layers)
    return lambda: function(x).block_until_ready()


def run(work):
    started = time.monotonic_ns()
    work()
    torch.cuda.synchronize()
    return {"pid": os.getpid(), "from": started, "to": time.monotonic_ns(), **FACTS}


def profile(work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as p:
        answer = run(work)
    p.export_chrome_trace("profile.json")
    with open("profile.json") as file:
        events = [e for e in json.load(file)["traceEvents"] if e.get("cat") == "kernel"]
    kernels = [[e["name"], e["args"]["grid"], e["args"]["block"]] for e in events]
    return {**answer, "kernels": kernels}


def kind_of(handle):
    driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_char_p()
    askers = {"CUfunction": driver.cuFuncGetName, "CUkernel": driver.cuKernelGetName}
    arguments = ctypes.byref(name), ctypes.c_void_p(int(handle))
    return next(
        (kind for kind, ask in askers.items() if ask(*arguments) == 0), "neither"
    )


def answer(work, command, *words):
    if command == "profile":
        return profile(work)
    if command == "cold":
        return run(lambda: random(64, 64).cos().argmax(0).float().var())
    if command == "kinds":
        return [kind_of(handle) for handle in words]
    if command == "time":
        rounds = [run(work) for _ in range(201)]
        return {"ns": statistics.median(each["to"] - each["from"] for each in rounds)}
    return run(work)


def main():
    work = globals()[sys.argv[1]]()
    print(json.dumps([run(work) for _ in range(3)][-1]))
    for line in sys.stdin:
        print(json.dumps(answer(work, *line.split())))


main()
