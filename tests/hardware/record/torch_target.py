"""The commands of target.c, on PyTorch."""

import json
import sys
import time

import torch

print(json.dumps({"done": "start"}), flush=True)
for line in sys.stdin:
    command, start = line.strip(), time.monotonic()
    if command == "quit":
        break
    if command == "load":
        ones = torch.ones(512, 512, device="cuda")
        image = ones.view(1, 1, 512, 512)
        torch.nn.functional.conv2d(image, image[..., :3, :3]).softmax(-1)
    for _ in range(1000 if command == "burst" else 1):
        twos = ones + ones
    right = (twos @ ones).mean().item() == 1024
    ms = round((time.monotonic() - start) * 1e3, 2)
    answer = {"done": command, "result": 0, "right": right, "ms": ms}
    print(json.dumps(answer), flush=True)
