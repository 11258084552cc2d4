"""The pictures and runs of signs that English readers say, which the clean-up would otherwise remove."""

import regex

from firstword.text.normalize.draft import Draft

_LOVE = regex.compile(r"(?<=\b(?:I|[Ww]e) ?)[❤♥](?= ?\w)")
_MASK = regex.compile(r"(?<![*•])(?:[*•]{4,12}[ -]?){1,3}(?=\d{4}\b)")


def name_pictures(draft: Draft) -> Draft:
    """A card's hidden digits become the letters that `codes.extension_or_mask` reads."""
    return draft.sub(_LOVE, " love ").sub(_MASK, "xxxx")
