"""The voices that users add: what is asked, what is kept, and the interface through which protocols reach them."""

import datetime
from dataclasses import dataclass
from typing import Literal, Protocol

from firstword.core.errors import InvalidRequestError

MAX_UPLOAD_BYTES = 25 * 2**20
"""Room for a minute of 24-bit stereo at 48 kHz."""


class UnknownVoiceError(InvalidRequestError):
    """No added voice has this name."""


class NameTakenError(InvalidRequestError):
    """A voice of this name exists already."""


@dataclass(frozen=True, kw_only=True)
class Consent:
    """The record of a person's agreement to the copying of their voice."""

    speaker: str
    date: datetime.date
    purpose: str


@dataclass(frozen=True, kw_only=True)
class NewVoice:
    name: str
    source: Literal["recording", "style"]
    """A recording is cloned with XTTS. A style is a Kokoro voice file."""
    data: bytes
    language: str | None = None
    consent: Consent | None = None
    """A recording needs one."""


@dataclass(frozen=True, kw_only=True)
class AddedVoice:
    name: str
    model: str
    language: str
    created_at: int
    """In Unix seconds."""
    consent: Consent | None
    streams: bool
    """It starts inside a phrase. False for a style whose calibration did not hold."""
    digest: str
    """The SHA-256 of what `export` gives."""


class VoiceLibrary(Protocol):
    """Each call reads or writes files, so keep it off the event loop."""

    def add(self, voice: NewVoice) -> AddedVoice:
        """Runs a model, which can take a minute. Raises NameTakenError, and never replaces a voice."""

    def delete(self, name: str) -> None:
        """Raises UnknownVoiceError. Streams that are using the voice finish."""

    def voices(self) -> list[AddedVoice]: ...

    def export(self, name: str) -> bytes:
        """The stored voice whole, with its consent record. Raises UnknownVoiceError."""

    def restore(self, data: bytes) -> AddedVoice:
        """Store what `export` gave, in place of any added voice of its name. Runs no model."""
