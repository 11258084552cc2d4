"""Turns text that is still arriving into phrases that are ready to phonemise."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from firstword.text.normalize import normalize as normalized
from firstword.text.normalize import tokenize
from firstword.text.tokens import Token

_SENTENCE_END = re.compile(r"[.!?]\s+(?=[A-Z])")


@dataclass(frozen=True, slots=True, kw_only=True)
class Phrase:
    tokens: list[Token]
    """Spans index all the text ever pushed. Empty for a pure pause."""
    texts: list[str]
    """Each token's original text."""
    voice: str | None
    rate: float
    pause_s: float
    pause_is_explicit: bool


class Reader:
    def __init__(self, language_of: Callable[[str | None], str], normalize: bool) -> None:
        self._language_of = language_of
        self._read = normalized if normalize else tokenize
        self._text = ""
        self._offset = 0
        self._flushed = self._ended = False

    def push(self, text: str) -> None:
        self._text += text

    def flush(self) -> None:
        self._flushed = True

    def end(self) -> None:
        self._ended = True

    @property
    def finished(self) -> bool:
        return self._ended and not self._text

    def next(self, buffered_s: float) -> Phrase | None:
        while self._text:
            match = _SENTENCE_END.search(self._text)
            if not (match or self._flushed or self._ended):
                return None
            cut = match.end() if match else len(self._text)
            text, self._text, offset = self._text[:cut], self._text[cut:], self._offset
            self._offset += cut
            tokens = self._read(text, self._language_of(None))
            if not all(token.is_mark for token in tokens):
                return Phrase(
                    tokens=[replace(token, start=token.start + offset, end=token.end + offset) for token in tokens],
                    texts=[text[token.start : token.end] for token in tokens],
                    voice=None,
                    rate=1.0,
                    pause_s=0.3,
                    pause_is_explicit=False,
                )
        self._flushed = False
        return None


def check_markup(text: str) -> list[str]:
    return []
