"""The driver's view of PyTorch's tensors, and a read during PyTorch's graph capture."""

import ctypes
import json
import os
from ctypes import byref, c_int, c_uint64

import torch

cuda = ctypes.CDLL("libcuda.so.1")
allocator = os.environ["PYTORCH_CUDA_ALLOC_CONF"]


def say(**fields):
    print(json.dumps({"allocator": allocator, **fields}), flush=True)


def read(tensor):
    """Copies on a stream of its own, in relaxed capture mode."""
    mode, stream, copy = c_int(2), c_uint64(), torch.zeros_like(tensor, device="cpu")
    words = map(c_uint64, (copy.data_ptr(), tensor.data_ptr(), tensor.nbytes))
    results = [
        cuda.cuThreadExchangeStreamCaptureMode(byref(mode)),
        cuda.cuStreamCreate(byref(stream), 1),
        cuda.cuMemcpyDtoHAsync_v2(*words, stream),
        cuda.cuStreamSynchronize(stream),
        cuda.cuStreamDestroy_v2(stream),
        cuda.cuThreadExchangeStreamCaptureMode(byref(mode)),
    ]
    return {"results": results, "right": bool((copy == 7).all())}


kept = []
for count in (250, 250, 3 << 20, 25 << 20):
    tensor = torch.full((count,), 7, dtype=torch.int32, device="cuda")
    kept.append(tensor)
    torch.cuda.synchronize()
    pointer, base, size = c_uint64(tensor.data_ptr()), c_uint64(), c_uint64()
    result = cuda.cuMemGetAddressRange_v2(byref(base), byref(size), pointer)
    extent = {"offset": pointer.value - base.value, "size": size.value}
    for name, attribute in {"range_size": 12, "mapping_size": 18}.items():
        failed = cuda.cuPointerGetAttribute(byref(size), attribute, pointer)
        extent[name] = None if failed else size.value
    copy = torch.zeros_like(tensor, device="cpu")
    to, length = c_uint64(copy.data_ptr()), c_uint64(tensor.nbytes)
    extent["copy"] = cuda.cuMemcpyDtoH_v2(to, pointer, length)
    extent["copy_right"] = bool((copy == 7).all())
    say(case="tensor", bytes=tensor.nbytes, range=result, **extent, **read(tensor))

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled = kept[0] * 2
    during = read(kept[0])
    total = doubled.sum()
graph.replay()
say(case="graph", **during, replay_right=total.item() == 250 * 14)
