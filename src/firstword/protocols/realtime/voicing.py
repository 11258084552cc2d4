"""One response's audio as bytes."""

from firstword.audio.encode import LiveEncoder
from firstword.audio.formats import Encoding
from firstword.core.speech import Audio


class Voicing:
    """The audio's rate can change on the way, when an edge's stored message takes over from a backend."""

    def __init__(self, encoding: Encoding, to_hz: int) -> None:
        self._encoding, self._to_hz = encoding, to_hz
        self._encoder: LiveEncoder | None = None
        self._from_hz = 0

    def encode(self, audio: Audio) -> bytes:
        tail = b"" if audio.rate_hz == self._from_hz else self.finish()
        self._encoder = self._encoder or LiveEncoder(self._encoding, audio.rate_hz, self._to_hz)
        self._from_hz = audio.rate_hz
        return tail + self._encoder.encode(audio.samples)

    def finish(self) -> bytes:
        encoder, self._encoder = self._encoder, None
        return encoder.finish() if encoder else b""
