"""`plain_snake` as one Triton kernel, which reads and writes each value once."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK_VALUES = 2048


# One build serves every length, so that nothing is compiled once the server is warm.
@triton.jit(do_not_specialize=["length"])  # type: ignore[untyped-decorator]
def snake_kernel(  # type: ignore[no-untyped-def]
    x, out, scale, shift, alpha, bounds, length, scale_stride, shift_stride, ROWS: tl.constexpr, WIDTH: tl.constexpr
):
    phrase = tl.program_id(1).to(tl.int64)
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    channels = tl.arange(0, WIDTH)[None, :]
    at = (phrase * length + rows) * WIDTH + channels
    inside = (rows >= tl.load(bounds + 2 * phrase)) & (rows < tl.load(bounds + 2 * phrase + 1))
    y = tl.load(x + at, mask=rows < length, other=0.0).to(tl.float32)
    y = y * tl.load(scale + phrase * scale_stride + channels) + tl.load(shift + phrase * shift_stride + channels)
    rate = tl.load(alpha + channels)
    sine = tl.sin(y * rate)
    y = tl.where(inside, y + sine * sine * (1.0 / rate), 0.0)
    tl.store(out + at, y.to(out.dtype.element_ty), mask=rows < length)


def fused_snake(x: Tensor, scale: Tensor, shift: Tensor, alpha: Tensor, bounds: Tensor) -> Tensor:
    x = x.contiguous()
    out, (phrases, length, width) = torch.empty_like(x), x.shape
    rows = _BLOCK_VALUES // width
    snake_kernel[triton.cdiv(length, rows), phrases](
        x, out, scale, shift, alpha, bounds.contiguous(), length, scale.stride(0), shift.stride(0), rows, width
    )
    return out
