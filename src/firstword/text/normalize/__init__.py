"""Turns written text into the words that a person would say, each tied to its span of the text."""

from firstword.text.normalize.hints import say_as
from firstword.text.normalize.reading import normalize, tokenize

__all__ = ["normalize", "say_as", "tokenize"]
