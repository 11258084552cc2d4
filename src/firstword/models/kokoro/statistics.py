"""Predicts the statistics of the generator's norms before it runs, which is what lets it stream inside a phrase."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from firstword.models.kokoro.features import Floats, feature_groups

if TYPE_CHECKING:
    from firstword.models.kokoro._native import Model, Phrase
    from firstword.models.kokoro.calibration import Calibration

FIT_PATH = Path(__file__).with_name("statistics.npz")

PAIR_WEIGHT = 0.2
_pairs = cache(np.triu_indices)


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A low-rank quadratic regression.

    x = (features - centre) * scale
    statistics = usual + expanded(x, x @ axes) @ encoder @ (decoder * units)
    """

    voices: NDArray[np.str_]
    """The fingerprints of the style tables that it was fitted on. On any other voice it is far out."""
    centre: Floats
    scale: Floats
    axes: NDArray[np.float16]
    """The features' first principal components."""
    novelty_limit: np.floating
    """Hardly any fitted phrase has more `novelty` than this."""
    encoder: NDArray[np.float16]
    decoder: NDArray[np.int16]
    units: Floats
    usual: Floats

    @classmethod
    def load(cls, path: Path = FIT_PATH) -> "Fit":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **asdict(self))


def fingerprint(table: Floats) -> str:
    return hashlib.sha256(table.tobytes()).hexdigest()[:16]


def expanded(features: Floats, components: Floats) -> Floats:
    """The features, then the product of each pair of components. Each voice responds to pitch in its own way."""
    first, second = _pairs(components.shape[-1])
    return np.concatenate([features, PAIR_WEIGHT * components[..., first] * components[..., second]], axis=-1)


def novelty(features: Floats, components: Floats) -> Floats:
    """The part of the features that lies outside the components."""
    outside: Floats = np.square(features).sum(axis=-1) - np.square(components).sum(axis=-1)
    return outside


class Predictor:
    def __init__(self, model: "Model", fit: Fit) -> None:
        from firstword.models.kokoro._native import Projection

        self._voices = frozenset(fit.voices.tolist())
        self._centre, self._scale, self._usual = fit.centre, fit.scale, fit.usual
        self._novelty_limit = float(fit.novelty_limit)
        self._project = Projection(model, fit.axes.astype(np.float32))
        self._encode = Projection(model, fit.encoder.astype(np.float32))
        self._decode = Projection(model, fit.decoder * fit.units)

    def knows(self, table: Floats) -> bool:
        return fingerprint(table) in self._voices

    def __call__(self, phrase: "Phrase", calibration: "Calibration | None" = None) -> Floats | None:
        """None for a phrase unlike any that was fitted, such as a lone consonant."""
        measured = np.concatenate(feature_groups(phrase))
        features = (measured - self._centre) * self._scale
        components = self._project(features)
        usual = self._usual
        if calibration:
            if (correction := calibration.correction(measured)) is None:
                return None
            usual = usual + correction
        elif novelty(features, components) > self._novelty_limit:
            return None
        return usual + self._decode(self._encode(expanded(features, components)))
