"""Tells, by script alone, what a voice cannot read."""

import unicodedata
from functools import lru_cache

import regex

from firstword.text.languages import scripts

_INVISIBLE = regex.compile(r"[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Cn}\p{Variation_Selector}--[\s\u200c\u200d]]", regex.V1)
_DIGIT = regex.compile(r"[\p{Nd}--[0-9]]", regex.V1)
_APOSTROPHES = str.maketrans("’‘ʼʻ‐‑", "''''--")


def unreadable(text: str, language: str) -> list[str]:
    """Each different stretch of letters in a script that the language's voices cannot read, in order."""
    return [] if text.isascii() else list(dict.fromkeys(_foreign(language).findall(_compose(text))))


def readable_part(text: str, language: str) -> tuple[str, bool]:
    """The text in its plain form with foreign letters left out, and whether there were any."""
    if text.isascii() and text.isprintable():
        return text, False
    text = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), _compose(_INVISIBLE.sub("", text)))
    text, count = _foreign(language).subn(" ", text.translate(_APOSTROPHES))
    return text, count > 0


def _compose(text: str) -> str:
    # Folding Thai's SARA AM or the ellipsis would change how they are read.
    return regex.sub(r"[^\u0e33\u0eb3…]{1,256}", lambda run: unicodedata.normalize("NFKC", run[0]), text)


@lru_cache(maxsize=128)
def _foreign(language: str) -> regex.Pattern[str]:
    known = "".join(rf"\p{{scx={script}}}" for script in scripts(language))
    letter = rf"[\p{{L}}--[{known}\p{{sc=Common}}]]"
    # One Greek letter by itself is a symbol, which is read by its name.
    symbol = r"(?<!\p{Greek})[Α-Ωα-ω](?!\p{Greek})"
    return regex.compile(rf"(?!{symbol}){letter}[{letter}\p{{M}}ー]*", regex.V1)
