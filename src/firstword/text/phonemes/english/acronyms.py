"""Whether capitals that the lexicon lacks are spelt (FBI) or said (CUDA)."""

import re

_ONSET = "(?:[^AEIOUX]|[BCFGP][LR]|[DT]R|S[CKLMNPTW]|[CSTPW]H|S[CPT]R|QU)"
_CODA = "(?:[^AEIOUHJQ]|[LNRS][DKT]|M[PB]|NG|[CST]H|CK|[CFP]T|[^AEIOU]S|LL|FF|R[MNPL])"
_SYLLABLES = re.compile(f"{_ONSET}?(?:[AEIOUY]{{1,2}}{_CODA}?{_ONSET})*[AEIOUY]{{1,2}}{_CODA}?")
_MAX_LETTERS = 12

IRREGULAR = {
    "ETA": "E.T.A.",
    "IBAN": "Eye-ban",
    "IEEE": "eye-triple-E",
    "IKEA": "eye-Key-uh",
    "JSON": "Jason",
    "NOAA": "Noah",
    "ONNX": "onyx",
    "UEFA": "you-A-fuh",
    "YAML": "yammel",
}
"""Respellings of common ones that no rule finds."""


def is_spelt(capitals: str) -> bool:
    if len(capitals) > _MAX_LETTERS:
        return False
    # Four letters that start with a vowel (ACLU, UCLA) are more often spelt than said.
    is_short = len(capitals) < 4 or (len(capitals) == 4 and capitals[0] in "AEIOU")
    return is_short or not _SYLLABLES.fullmatch(capitals)
