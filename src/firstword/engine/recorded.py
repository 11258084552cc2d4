"""A line that was rendered in another lane, as a voice that only plays it back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from firstword.core.speech import Audio, Samples
from firstword.engine.lines import Line
from firstword.models.voice import Cores, Lane


def alone(line: Line) -> Line:
    """With no pause after it, and with only the words that lie wholly in it."""
    cues = tuple(cue for cue in line.cues if cue.first is not None and cue.last is not None)
    return replace(line, cues=cues, unread=(), pause_s=0.0, pause_is_explicit=True)


def recorded(line: Line, chunks: Iterable[Audio]) -> Line:
    """`chunks` are what a stream made of `alone(line)`."""
    chunks = list(chunks)
    samples = np.concatenate([np.zeros(1, np.float32), *(chunk.samples for chunk in chunks)])
    words = [word for chunk in chunks for word in chunk.words]
    own = line.voice.voice
    times_s: dict[int | None, float] = {0: 0.0, len(line.phonemes): len(samples) / own.rate_hz}
    for cue, word in zip(alone(line).cues, words, strict=False):
        times_s |= {cue.first: word.start_s, cue.last: word.end_s}
    places = sorted(place for place in times_s if place is not None)
    recording = _Recording(
        samples=samples,
        edges_s=np.interp(range(len(line.phonemes) + 1), places, [times_s[place] for place in places]).tolist(),
        estimated=any(word.estimated for word in words),
        model=own.model,
        language=own.language,
        rate_hz=own.rate_hz,
        max_phonemes=own.max_phonemes,
    )
    return replace(line, voice=replace(line.voice, voice=recording, model_name="recorded"))


@dataclass(kw_only=True, eq=False)
class _Recording:
    """Both a voice and its one utterance."""

    samples: Samples
    edges_s: list[float]
    estimated: bool
    model: str
    language: str
    rate_hz: int
    max_phonemes: int
    pausable: bool = True
    lane: Lane = "cpu"

    @property
    def remaining_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def ids(self, phonemes: str) -> list[int]:
        return [0] * len(phonemes)

    def utter(self, phonemes: str, speed: float, cores: Cores) -> "_Recording":
        return self

    def step(self, window_s: float) -> Samples:
        window, self.samples = np.split(self.samples, [max(1, round(window_s * self.rate_hz))])
        return window
