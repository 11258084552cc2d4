"""A norm's scale and shift, Snake, and the zeroing of padding: what precedes each of the generator's convolutions."""

from collections.abc import Callable

import torch
from torch import Tensor

from firstword.models.kokoro.batched.layers import mask_of

Snake = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def plain_snake(x: Tensor, scale: Tensor, shift: Tensor, alpha: Tensor, bounds: Tensor) -> Tensor:
    """`bounds` has each phrase's first row, and the one past its last."""
    y = torch.addcmul(shift[:, None], x, scale[:, None])
    y.addcdiv_((y * alpha).sin_().square_(), alpha)
    return y.masked_fill_(~mask_of(x.shape[1], bounds[:, 1:], bounds[:, :1]), 0).to(x.dtype)
