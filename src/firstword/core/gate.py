"""The way in to a speech service for every protocol: keys, their limits, and a record of each stream."""

import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from firstword.core.errors import BusyError
from firstword.core.keys import ANYONE, Key, Keyring
from firstword.core.limits import Allowance, Charge
from firstword.core.load import Load, StreamReport
from firstword.core.speech import Audio, Priority, Reading, SpeechOptions, SpeechService, SpeechStream, VoiceInfo
from firstword.core.visit import Visit

Observer = Callable[[Priority, StreamReport], None]
"""Told of each stream as it ends, from any thread."""


class Gate:
    def __init__(self, service: SpeechService, keyring: Keyring, observe: Observer) -> None:
        self.service = service
        """For what needs no key, such as listings."""
        self._keyring, self._observe = keyring, observe
        self._allowances = {key: Allowance(key) for key in (ANYONE, *keyring.keys)}

    def enter(self, secret: str | None, visit: Visit) -> "Guest":
        """Quick. Raises UnauthorizedError. The protocol must close the visit when it is over."""
        key = self._keyring.find(secret)
        visit.key_name = key.name or None
        return Guest(self.service, key, self._allowances[key], visit, self._observe)


class Guest:
    """Implements core.speech.SpeechService on one key's terms."""

    def __init__(self, service: SpeechService, key: Key, allowance: Allowance, visit: Visit, observe: Observer) -> None:
        self.key = key
        self._service, self._allowance, self._visit, self._observe = service, allowance, visit, observe

    def open(self, options: SpeechOptions) -> SpeechStream:
        """The text is charged as it is pushed, so `push` may raise BusyError. The stream then stays usable."""
        return self._start(self._service.open, "", options)

    def speak(self, text: str, options: SpeechOptions) -> SpeechStream:
        return self._start(partial(self._service.speak, text), text, options)

    def speak_phonemes(self, phonemes: str, options: SpeechOptions) -> SpeechStream:
        return self._start(partial(self._service.speak_phonemes, phonemes), phonemes, options)

    def read(self, text: str, options: SpeechOptions) -> Reading:
        with self._admitting(text):
            reading = self._service.read(text, options)
        self._allowance.return_stream()
        return reading

    def voices(self) -> list[VoiceInfo]:
        return self._service.voices()

    def end_session(self, session: str) -> None:
        self._service.end_session(self._scoped(session))

    def load(self) -> Load:
        return self._service.load()

    def _scoped(self, session: str) -> str:
        # Names are distinct and hold no line break, so no id can reach into another key's.
        return f"{self.key.name}\n{session}"

    def _start(self, start: Callable[[SpeechOptions], SpeechStream], text: str, asked: SpeechOptions) -> SpeechStream:
        priority = self.key.priority_for(asked.priority, whole_file=False)
        options = replace(asked, priority=priority, session=self._scoped(asked.session) if asked.session else None)
        with self._admitting(text) as charge:
            stream = start(options)
        self._visit.options = options
        return _GuestStream(stream, self._allowance, charge, self._visit, partial(self._observe, priority))

    @contextmanager
    def _admitting(self, text: str) -> Iterator[Charge]:
        """Takes the characters and a stream's place, and gives both back if anything refuses the request."""
        self._visit.text = text
        self._visit.chars += len(text)
        with ExitStack() as undo:
            charge = self._allowance.charge(len(text))
            undo.callback(self._allowance.refund, charge)
            self._allowance.take_stream()
            undo.callback(self._allowance.return_stream)
            yield charge
            undo.pop_all()


class _GuestStream:
    """Holds one of its key's places until it ends, fails or is cancelled."""

    def __init__(
        self,
        stream: SpeechStream,
        allowance: Allowance,
        charge: Charge,
        visit: Visit,
        observe: Callable[[StreamReport], None],
    ) -> None:
        self._stream, self._allowance, self._charge, self._visit = stream, allowance, charge, visit
        self._observe = observe
        self._once = threading.Lock()
        visit.cancels.add(self.cancel)

    @property
    def rate_hz(self) -> int:
        return self._stream.rate_hz

    @property
    def report(self) -> StreamReport:
        return self._stream.report

    def push(self, text: str) -> None:
        self._allowance.charge(len(text))
        self._visit.chars += len(text)
        self._stream.push(text)

    def flush(self) -> None:
        self._stream.flush()

    def end(self) -> None:
        self._stream.end()

    def cancel(self) -> None:
        self._stream.cancel()
        self._leave()

    def __iter__(self) -> Iterator[Audio]:
        with self._leaving():
            yield from self._stream

    async def __aiter__(self) -> AsyncIterator[Audio]:
        with self._leaving():
            async for audio in self._stream:
                yield audio

    @contextmanager
    def _leaving(self) -> Iterator[None]:
        """A reader that only breaks off its loop has not ended the stream, and so keeps its place."""
        try:
            yield
        except Exception as error:
            if isinstance(error, BusyError):
                self._allowance.refund(self._charge)
            self._leave()
            raise
        self._leave()

    def _leave(self) -> None:
        if self._once.acquire(blocking=False):
            self._allowance.return_stream()
            self._visit.cancels.discard(self.cancel)
            self._visit.report = report = self._stream.report
            self._observe(report)
