"""Gives a passage its words: the normaliser's for ordinary text, the writer's for marked-up text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from firstword.text.markup.events import Inline, Link, Pronounced, SayAs
from firstword.text.normalize import say_as
from firstword.text.passages import Passage
from firstword.text.split.lookahead import INLINE
from firstword.text.tokens import Token

Read = Callable[[str, str], list[Token]]

_POSSESSIVE = re.compile(r"['’]s\b")
_IMAGE_MARK = re.compile(r"(?<!\S)!$")
_STAND_IN = "it "
"""What the normaliser sees of a marked-up word, so that the text after it is not taken for the start of a line."""


def tokens_of(passage: Passage, language: str, read: Read) -> Iterator[Token]:
    """The tokens, with spans in the input."""
    text, context = passage.clause.text, passage.clause.context.replace(INLINE, _STAND_IN)
    start = 0
    for inline in [*passage.inlines, None]:
        end = text.index(INLINE, start) if inline else len(text)
        stretch = text[start:end]
        if isinstance(inline, Link) and _IMAGE_MARK.search(stretch):
            stretch, inline = stretch[:-1], replace(inline, start=inline.start - 1, text="!" + inline.text)
        for token in _read_after(context, stretch, language, read):
            first = passage.starts[min(start + token.start, len(text) - 1)]
            last = passage.ends[start + token.end - 1] if token.end > token.start else first
            yield Token(first, last, token.spoken, token.phonemes)
        context, start = _STAND_IN, end + 1
        if inline and (tokens := _inline_tokens(inline, language, read)):
            if not tokens[-1].is_mark and _POSSESSIVE.match(text, start):
                tokens[-1] = _possessive(tokens[-1], passage.ends[start + 1])
                start += 2
            yield from tokens


def _read_after(context: str, text: str, language: str, read: Read) -> list[Token]:
    """Earlier words can decide a reading ("your code: 4821"), so they are read again and then left out."""
    if not text or text.isspace():
        return []
    tokens = [token for token in read(context + text, language) if token.end > len(context)]
    if tokens and tokens[0].start < len(context):
        return read(text, language)
    return [Token(t.start - len(context), t.end - len(context), t.spoken, t.phonemes) for t in tokens]


def _inline_tokens(inline: Inline, language: str, read: Read) -> list[Token]:
    if isinstance(inline, Link):
        return [
            replace(token, start=inline.start + token.start, end=inline.start + token.end)
            for token in read(inline.text, language)
        ]
    if isinstance(inline, Pronounced):
        # The label is only a name for the sound, but an empty one or a lone mark would pass for punctuation.
        has_word = any(character.isalnum() for character in inline.text)
        return [Token(inline.start, inline.end, inline.text if has_word else f"/{inline.phonemes}/", inline.phonemes)]
    if isinstance(inline, SayAs):
        spoken = say_as(inline.text, inline.interpret_as, inline.format, language) if inline.text else ""
    else:
        tokens = read(inline.text, language)
        spoken = "".join(f" {t.spoken}" if not t.is_mark else "," * (t.spoken in ",;:.—") for t in tokens).strip(", ")
    return [Token(inline.start, inline.end, spoken)] if spoken else []


def _possessive(token: Token, end: int) -> Token:
    phonemes = token.phonemes
    if phonemes:
        phonemes += "ɪz" if phonemes[-1] in "szʃʒʧʤ" else "s" if phonemes[-1] in "ptkfθ" else "z"
    return Token(token.start, end, token.spoken + "'s", phonemes)
