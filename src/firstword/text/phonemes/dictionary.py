"""The user's own pronunciations."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from firstword.text.tokens import Token


class Dictionary:
    def __init__(self, entries: dict[str, str]) -> None:
        self._entries = entries

    @classmethod
    def load(cls, path: Path) -> "Dictionary":
        rows = (line.partition("=") for line in path.read_text(encoding="utf-8-sig").splitlines())
        return cls({word.strip().casefold(): said.strip() for word, _, said in rows if said})

    def apply(self, tokens: Sequence[Token], texts: Sequence[str]) -> list[Token]:
        """The same number of tokens, with the entries put in. `texts` holds each token's original text."""
        result = list(tokens)
        for index, text in enumerate(texts):
            if said := self._entries.get(text.casefold()):
                token = tokens[index]
                result[index] = replace(token, phonemes=said) if said[0] == "/" else replace(token, spoken=said)
        return result
