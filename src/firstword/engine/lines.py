"""Lines: what one call of a model says, with the pause that follows it."""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firstword.core.errors import InvalidRequestError, quoted
from firstword.core.speech import MAX_SPEED, MIN_SPEED
from firstword.models.loaded import LoadedVoice
from firstword.text.phonemes import Phonemes
from firstword.text.reader import Phrase
from firstword.text.tokens import PUNCTUATION

CUT_PAUSE_S = 0.02
"""Where a phrase too long for the model is cut between two words."""
CUT_AT_MARK_PAUSE_S = 0.12


@dataclass(frozen=True, slots=True, kw_only=True)
class Cue:
    """A span of the input, and the phonemes of the line that say it."""

    text: str
    start: int
    end: int
    first: int | None
    """None if the span began in an earlier line."""
    last: int | None
    """Just past its last phoneme. None if it goes on in the next line."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Line:
    voice: LoadedVoice
    phonemes: str
    """Empty for a pure pause."""
    speed: float = 1.0
    cues: tuple[Cue, ...] = ()
    unread: tuple[str, ...] = ()
    pause_s: float = 0.0
    pause_is_explicit: bool = False


def has_sound(phonemes: str) -> bool:
    return any(symbol.isalnum() and symbol not in "ˈˌː" for symbol in phonemes)


def lines_of(phrase: Phrase, phonemes: Phonemes, voice: LoadedVoice, speed: float) -> list[Line]:
    """One line, unless the phrase has more phonemes than the model takes."""
    speed = min(MAX_SPEED, max(MIN_SPEED, speed * phrase.rate))
    unread = tuple(dict.fromkeys(phrase.texts[index] for index in phonemes.unread))
    pause_s = phrase.pause_s if phrase.pause_is_explicit else phrase.pause_s / speed
    text = phonemes.text
    # Slow speech is cut sooner, since a phrase that is rendered whole takes memory by the second.
    limit = round(voice.voice.max_phonemes * min(1.0, speed))
    pieces = [piece for piece in _pieces(phonemes, limit) if has_sound(text[slice(*piece)])]
    words = _word_spans(phrase, phonemes)
    lines = []
    for number, (start, end) in enumerate(pieces or [(0, 0)], 1):
        is_last = number >= len(pieces)
        cut_pause_s = CUT_AT_MARK_PAUSE_S if text[end - 1 : end] in PUNCTUATION else CUT_PAUSE_S
        lines.append(
            Line(
                voice=voice,
                phonemes=text[start:end],
                speed=speed,
                cues=tuple(_cues(phrase, words, start, end, goes_on_at=None if is_last else pieces[number][0])),
                unread=unread if number == 1 else (),
                pause_s=pause_s if is_last else cut_pause_s / speed,
                pause_is_explicit=is_last and phrase.pause_is_explicit,
            )
        )
    return lines


def line_of_phonemes(phonemes: str, voice: LoadedVoice, speed: float) -> Line:
    """For phonemes that go to the model as a caller gave them."""
    if voice.takes == "text":
        raise InvalidRequestError(f"{voice.model_name} reads text, and takes no phonemes", param="voice")
    unknown = voice.unknown(phonemes)
    known = "".join(symbol for symbol in phonemes if symbol not in unknown)
    if not known.strip():
        raise InvalidRequestError(f"the voice has none of the phonemes in {quoted(phonemes)}", param="phonemes")
    if len(known) > (limit := voice.voice.max_phonemes):
        raise InvalidRequestError(f"one phrase may have at most {limit} phonemes, not {len(known)}", param="phonemes")
    unread = tuple(symbol for symbol in dict.fromkeys(phonemes) if symbol in unknown)
    return Line(voice=voice, phonemes=known, speed=speed, unread=unread)


def _word_spans(phrase: Phrase, phonemes: Phonemes) -> list[tuple[int, int, int]]:
    """For each span of the input that is heard: its first token's index, and its slice of the phonemes."""
    words: list[tuple[int, int, int]] = []
    for index, (token, (first, last)) in enumerate(zip(phrase.tokens, phonemes.spans, strict=True)):
        if token.is_mark or token.start == token.end or not has_sound(phonemes.text[first:last]):
            continue
        previous = phrase.tokens[words[-1][0]] if words else None
        if previous and (previous.start, previous.end) == (token.start, token.end):
            index, first, _ = words.pop()
        words.append((index, first, last))
    return words


def _cues(
    phrase: Phrase, words: Sequence[tuple[int, int, int]], start: int, end: int, goes_on_at: int | None
) -> Iterator[Cue]:
    for index, first, last in words:
        if first < end and last > start:
            token = phrase.tokens[index]
            yield Cue(
                text=phrase.texts[index],
                start=token.start,
                end=token.end,
                first=first - start if first >= start else None,
                last=None if goes_on_at is not None and last > goes_on_at else min(last, end) - start,
            )


def _pieces(phonemes: Phonemes, limit: int) -> Iterator[tuple[int, int]]:
    """Slices of about equal length, so that no word is left to stand alone."""
    text, start = phonemes.text, 0
    token_starts = [first for first, last in phonemes.spans if first < last and text[first] not in PUNCTUATION]
    while (left := len(text) - start) > limit:
        middle = start + left // -(-left // limit)
        low, high = start + limit // 4, min(start + limit, len(text) - limit // 4)
        between_tokens = token_starts[bisect.bisect_left(token_starts, low) : bisect.bisect_right(token_starts, high)]
        after_marks = [cut for cut in between_tokens if text[cut - 2 : cut].strip()[-1:] in ";:,.!?—…"]
        between_words = [cut for cut in range(low, high + 1) if text[cut - 1] == " "]
        cut = min(after_marks or between_tokens or between_words or [middle], key=lambda cut: abs(cut - middle))
        yield start, start + len(text[start:cut].rstrip())
        start = cut
    yield start, len(text)
