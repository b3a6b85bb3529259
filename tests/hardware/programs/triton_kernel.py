import triton
import triton.language as tl


@triton.jit
def shift(data, amount, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < count
    tl.store(data + index, tl.load(data + index, mask=inside) + amount, mask=inside)
