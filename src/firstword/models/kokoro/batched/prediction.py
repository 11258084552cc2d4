"""The regression of `features.py` and `statistics.py`, on the device and for a whole batch."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from firstword.models.kokoro.batched.layers import moments
from firstword.models.kokoro.features import ENERGY_KNOTS, PITCH_KNOTS_HZ, VOICED_ABOVE_HZ
from firstword.models.kokoro.statistics import PAIR_WEIGHT, Fit


class Prediction:
    def __init__(self, fit: Fit, device: torch.device) -> None:
        def placed(array: ArrayLike) -> Tensor:
            return torch.tensor(np.asarray(array, np.float32), device=device)

        self._centre, self._scale, self._usual = placed(fit.centre), placed(fit.scale), placed(fit.usual)
        self._axes, self._encoder, self._decoder = (
            placed(fit.axes),
            placed(fit.encoder),
            placed(fit.decoder * fit.units),
        )
        self._novelty_limit = float(fit.novelty_limit)
        self._pairs = torch.tensor(np.array(np.triu_indices(fit.axes.shape[1])), device=device)
        self._pitch_knots_hz, self._energy_knots = placed(PITCH_KNOTS_HZ), placed(ENERGY_KNOTS)

    def __call__(
        self, x: Tensor, pitch_hz: Tensor, energy: Tensor, timbre: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The statistics, whether each phrase is like those that were fitted, and the raw features."""
        mean, variance = moments(x, mask)
        frames = mask.sum(1).float()
        is_voiced = mask & (pitch_hz[..., None] > VOICED_ABOVE_HZ)
        voiced = is_voiced.sum(1) / frames
        groups = [
            mean,
            (variance + 1e-8).log() / 2,
            timbre,
            _histogram(pitch_hz, self._pitch_knots_hz, is_voiced) / frames,
            _histogram(energy, self._energy_knots, mask) / frames,
            *(frames.log() / 4, 50 / frames, voiced, voiced.square(), (voiced + 0.02).log() / 2),
        ]
        raw = torch.cat(groups, -1)
        features = (raw - self._centre) * self._scale
        components = features @ self._axes
        familiar = features.square().sum(-1) - components.square().sum(-1) <= self._novelty_limit
        first, second = (components.index_select(1, side) for side in self._pairs)
        expanded = torch.cat([features, PAIR_WEIGHT * first * second], -1)
        return torch.addmm(self._usual, expanded @ self._encoder, self._decoder), familiar, raw


def _histogram(values: Tensor, knots: Tensor, counted: Tensor) -> Tensor:
    """Each value is shared between its two nearest knots."""
    passed = (((values[..., None] - knots[:-1]) / knots.diff()).clamp(0, 1) * counted).sum(1)
    return -passed.diff(prepend=counted.sum(1).float(), append=torch.zeros_like(passed[:, :1]))
