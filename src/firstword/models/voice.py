"""What the engine needs of any model."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from firstword.core.speech import Samples

Lane = Literal["cpu", "gpu", "slow"]
"""Whose workers step a voice. A slow model runs in a process of its own."""

Cores = NDArray[np.int32]
"""One number: the cores that a stream may use now. It is changed while a step runs, and 0 pauses the step."""


def cores_of(count: int) -> Cores:
    return np.array([count], np.int32)


class Utterance(Protocol):
    """One phrase being rendered, with explicit state, so that many can be stepped in any order.

    It has no silence worth mentioning at either end, and starts and ends at zero: pauses are the engine's to add.
    """

    @property
    def edges_s(self) -> Sequence[float]:
        """When each character of the phonemes starts, and then when the last one ends."""

    @property
    def estimated(self) -> bool:
        """The edges are shared out by length, not taken from the model's durations."""

    @property
    def remaining_s(self) -> float:
        """Audio still to be stepped out. A model may have to guess, but this is exactly 0 only at the end."""

    def step(self, window_s: float) -> Samples:
        """About `window_s` more audio, never none. A model that cannot stream gives all of it."""


class Voice(Protocol):
    @property
    def model(self) -> str:
        """The model's name, which also says whose phonemes `utter` takes. XTTS and Bark take text."""

    @property
    def language(self) -> str:
        """A lower-case tag, such as "en-us", "pt-br", "ja" or "vi"."""

    @property
    def rate_hz(self) -> int: ...

    @property
    def max_phonemes(self) -> int: ...

    @property
    def pausable(self) -> bool:
        """Its utterances obey their `cores`."""

    @property
    def lane(self) -> Lane: ...

    def ids(self, phonemes: str) -> list[int]:
        """The model's id for each character. A character that it lacks raises InvalidRequestError."""

    def utter(self, phonemes: str, speed: float, cores: Cores) -> Utterance:
        """Do the work that needs the whole phrase."""
