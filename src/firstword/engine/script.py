"""Turns a stream's text into lines, a phrase at a time."""

import time
from collections import deque
from dataclasses import replace

from firstword.core.speech import SpeechOptions
from firstword.engine.lines import Line, lines_of
from firstword.models.catalogue import Catalogue
from firstword.models.loaded import LoadedVoice
from firstword.text.phonemes import Dictionary
from firstword.text.reader import Phrase, Reader


class Script:
    """Used by one thread at a time. `options.language` is a canonical tag, and holds for the stream's own voice."""

    def __init__(self, catalogue: Catalogue, options: SpeechOptions, dictionary: Dictionary | None) -> None:
        self.own_voice = own_voice = catalogue.load(options.voice, options.language)
        self.reader = Reader(
            lambda name: own_voice.language if name is None else catalogue.language_of(name),
            options.normalize,
            options.from_char,
        )
        self.lines: deque[Line] = deque()
        self.speed = options.speed
        self.reading_s = 0.0
        self._pushed_chars, self._read_chars = 0, options.from_char
        self._catalogue = catalogue
        self._dictionary = dictionary
        self._phrase: Phrase | None = None
        self._tagged: tuple[str, LoadedVoice] | None = None

    @property
    def exhausted(self) -> bool:
        """No line will be added."""
        return self._phrase is None and self.reader.finished

    @property
    def finished(self) -> bool:
        return self.exhausted and not self.lines

    @property
    def needs_voice(self) -> bool:
        """The next phrase has a voice tag, and waits for `load_voice`."""
        phrase = self._phrase
        return phrase is not None and bool(phrase.tokens) and self._voice(phrase) is None

    @property
    def pending_chars(self) -> int:
        """Text that is in no line yet."""
        return max(0, self._pushed_chars - self._read_chars)

    def push(self, text: str) -> None:
        self._pushed_chars += len(text)
        self.reader.push(text)

    def close(self) -> None:
        """Give up what the stream holds. Quick, and for any thread."""

    def load_voice(self) -> None:
        """May take as long as a download."""
        if self._phrase and self._phrase.voice is not None:
            self._tagged = self._phrase.voice, self._catalogue.load(self._phrase.voice)

    def advance(self, buffered_s: float) -> bool:
        """Add the next phrase to `lines`. False if it lacks the text or the voice to do so."""
        began_s = time.monotonic()
        advanced = self._advance(buffered_s)
        self.reading_s += time.monotonic() - began_s
        return advanced

    def _advance(self, buffered_s: float) -> bool:
        phrase = self._phrase = self._phrase or self.reader.next(buffered_s)
        if phrase is None or self.needs_voice:
            return False
        self._phrase = None
        self._read_chars = phrase.tokens[-1].end if phrase.tokens else self._read_chars
        voice = self._voice(phrase) or self.own_voice
        phrase = self.with_dictionary(phrase)
        self.lines += lines_of(phrase, voice.phonemize(phrase.tokens), voice, self.speed)
        return True

    def with_dictionary(self, phrase: Phrase) -> Phrase:
        if self._dictionary is None:
            return phrase
        return replace(phrase, tokens=self._dictionary.apply(phrase.tokens, phrase.texts))

    def _voice(self, phrase: Phrase) -> LoadedVoice | None:
        if phrase.voice is None:
            return self.own_voice
        return self._tagged[1] if self._tagged and self._tagged[0] == phrase.voice else None
