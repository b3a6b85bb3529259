"""For each line of input, trains a small network for one step with tinygrad."""

import sys

from tinygrad import Context, Tensor, nn

Tensor.manual_seed(1)
layers = [nn.Linear(8, 16), Tensor.relu, nn.Linear(16, 1)]
optimiser = nn.optim.SGD(nn.state.get_parameters(layers), lr=0.02)
inputs = Tensor.rand(32, 8).realize()
targets = inputs.sum(1, keepdim=True).realize()


def step():
    with Context(TRAINING=1):
        optimiser.zero_grad()
        loss = ((inputs.sequential(layers) - targets) ** 2).mean()
        loss.backward()
        loss.realize(*optimiser.schedule_step())
        return loss.item()


first = last = step()
print("ready", flush=True)
for _ in sys.stdin:
    # With this, tinygrad itself says which kernels it runs.
    with Context(DEBUG=2):
        last = step()
    print("stepped", flush=True)
assert last < first / 2
