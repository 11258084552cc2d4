"""A reader that begins in the middle of its text, against one that reads it all."""

import pytest

from firstword.text.reader import Reader
from tests.text.reading import drain, script

TEXTS = [
    "That is $62.35, Dr. Smith. Your code: 4821. It is due on 3/4/2026, at 9:30 pm!",
    "# Title\n\nSee **the [guide](https://example.com)** first.\n\n1. One thing\n2. Another",
    "Mine. [voice:bf_emma] Hers, and still hers. [pause:1s] After it, [Kokoro](/kˈOkəɹO/) speaks.",
    '<speak>Go <prosody rate="50%">very slowly now, <say-as interpret-as="characters">abc</say-as> too</prosody>'
    ' &amp; <voice name="bf_emma">then she <sub alias="World Wide Web">WWW</sub> ends</voice>.</speak>',
]


def phrases(text, from_char):
    reader = Reader(lambda voice: "en-us", True, from_char)
    reader.push(text)
    reader.end()
    return drain(reader)


def words(text, from_char=0):
    return [
        (token, written, phrase.voice, phrase.rate)
        for phrase in phrases(text, from_char)
        for token, written in zip(phrase.tokens, phrase.texts, strict=True)
        if not token.is_mark
    ]


@pytest.mark.parametrize("text", TEXTS)
def test_from_any_place_the_rest_is_read_just_as_in_the_whole(text):
    whole = words(text)
    assert len(whole) > 7
    for from_char in range(len(text) + 1):
        assert words(text, from_char) == [word for word in whole if word[0].end > from_char], from_char


def test_only_the_pauses_after_the_place_are_kept():
    text = "One [pause:3s] two[pause:2s] three"
    assert script(phrases(text, text.index("two")))[0] == ("two", 2.0)
    assert script(phrases(text, text.index("[pause:2s]")))[0] == ("", 2.0)
    assert [said for said, _ in script(phrases(text, text.index("three")))] == ["three"]
