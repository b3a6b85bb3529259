"""Rounds of a softmax over a tensor that counts up, behind another in its allocation."""

import json
import os
import sys

import torch

neighbour = torch.ones(100, device="cuda")
x = torch.arange(64 * 256, device="cuda", dtype=torch.float32).view(64, 256)
expected = x.softmax(1).cpu()
print(json.dumps({"pid": os.getpid()}))
for _ in sys.stdin:
    assert torch.equal(x.softmax(1).cpu(), expected), "a result is wrong"
    print(json.dumps({"pid": os.getpid()}))
