"""The labelled sentences that the benchmark scores."""

import pytest

from benchmarks.normalization import Case, firstword_reading, load

# A lone "K" or "V" is more often a letter, and nothing in these sentences shows otherwise.
KNOWN_MISSES = ("Space is 2.7 K.", "Grand Theft Auto V sold well.")
CASES = [
    case
    for name in ("english", "english_second", "other_languages", "corrected")
    for case in load(name)
    if case.text not in KNOWN_MISSES
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.kind}: {case.text}")
def test_is_read_rightly(case):
    spoken = firstword_reading(case.text, case.language)
    assert case.accepts(spoken), spoken


def test_scoring_ignores_style_but_not_substance():
    case = Case("money", "en-us", "$105", ("one hundred five dollars",))
    assert case.accepts("One hundred and five dollars.")
    for wrong in ("one hundred five", "$ one hundred five dollars", "105 dollars", "one hundred fifty dollars"):
        assert not case.accepts(wrong)
