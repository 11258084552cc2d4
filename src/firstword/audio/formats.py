"""The audio formats, by the names that OpenAI's API gives them."""

from enum import StrEnum

PCM_RATE_HZ = 24_000
"""Raw samples carry no header, so clients assume this rate."""


class Format(StrEnum):
    MP3 = "mp3"
    OPUS = "opus"
    AAC = "aac"
    FLAC = "flac"
    WAV = "wav"
    PCM = "pcm"

    @property
    def media_type(self) -> str:
        return "audio/mpeg" if self is Format.MP3 else f"audio/{self}"


class Telephony(StrEnum):
    """G.711's two laws: a byte for each sample, and no header. OpenAI's API has neither."""

    ULAW = "ulaw"
    ALAW = "alaw"

    @property
    def media_type(self) -> str:
        return f"audio/{self}"


Encoding = Format | Telephony
