"""Whole numbers in words, by the Unicode CLDR's rules."""

from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine

MAX_DIGITS = 15
"""Longer numbers are read a digit at a time: few listeners know the names past trillions."""


@cache
def _engine(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)


@lru_cache(maxsize=4096)
def spell_out(number: int, language: str, ruleset: str = "numbering") -> str:
    """`language` is CLDR's name for it, and `ruleset` is a CLDR ruleset's name less its "spellout-"."""
    return str(_engine(language).format_number(number, ruleset_names=[f"spellout-{ruleset}"]).text)
