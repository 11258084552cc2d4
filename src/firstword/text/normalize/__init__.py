"""Turns written text into the words that a person would say, each tied to its span of the text."""

import re

from firstword.text.tokens import PUNCTUATION, Token

__all__ = ["normalize", "say_as", "tokenize"]

_PIECE = re.compile(rf"[^\W_]+(?:['’][^\W_]+)*|[{re.escape(PUNCTUATION)}]")


def tokenize(text: str, language: str) -> list[Token]:
    """The words and marks of `text`, as written."""
    return [Token(m.start(), m.end(), m[0].replace("’", "'")) for m in _PIECE.finditer(text)]


def normalize(text: str, language: str) -> list[Token]:
    """The words and marks of one phrase or sentence, as spoken."""
    return tokenize(text, language)


def say_as(text: str, interpret_as: str, format: str | None, language: str) -> str:
    """The words for the content of an SSML `say-as` element."""
    return " ".join(text.upper()) if interpret_as in ("characters", "spell-out") else text
