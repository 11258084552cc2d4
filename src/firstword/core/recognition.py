"""Speech to text, as the protocols see it."""

from dataclasses import dataclass
from typing import Protocol

from firstword.core.speech import Samples

HEARING_RATE_HZ = 16_000
"""The rate of all audio that is listened to."""


@dataclass(frozen=True, kw_only=True)
class RecognitionOptions:
    language: str | None = None
    """None is the operator's choice, or else the language is detected."""
    prompt: str | None = None
    """Names and terms to expect."""
    word_times: bool = False


@dataclass(frozen=True, kw_only=True)
class HeardWord:
    text: str
    start_s: float
    end_s: float


@dataclass(frozen=True, kw_only=True)
class Segment:
    text: str
    start_s: float
    end_s: float
    words: tuple[HeardWord, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Transcript:
    text: str
    """Empty if nobody spoke."""
    language: str
    duration_s: float
    segments: tuple[Segment, ...] = ()


class Transcriber(Protocol):
    async def transcribe(self, samples: Samples, options: RecognitionOptions) -> Transcript:
        """Raises BusyError if there is no room."""
