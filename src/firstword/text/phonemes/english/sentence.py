"""English words in their sentence: weak forms, letters' names and heteronyms."""

from firstword.text.phonemes.english import stress
from firstword.text.phonemes.english.lexicon import Role
from firstword.text.phonemes.english.words import pronounce
from firstword.text.phonemes.word import PAUSING_MARKS, Word


def read(words: list[Word], *, british: bool) -> None:
    """Fill in the words, last first, because a weak form depends on the sound after it."""
    next_sound = ""
    for index in reversed(range(len(words))):
        word = words[index]
        if word.phonemes is None:
            role: Role = "DEFAULT" if next_sound else "None"
            word.phonemes = _weak_form(word.text.lower(), next_sound) or pronounce(word.text, role, british=british)
        if word.is_mark:
            next_sound = "" if word.text in PAUSING_MARKS else next_sound
        else:
            next_sound = word.phonemes.lstrip("ˈˌ")[:1] or next_sound


def _weak_form(word: str, next_sound: str) -> str | None:
    before_vowel = bool(next_sound) and next_sound in stress.VOWELS
    if word == "the":
        return "ði" if before_vowel else "ðə"
    if word == "to" and next_sound:
        return "tʊ" if before_vowel else "tə"
    return {"a": "ɐ", "an": "ɐn", "i": "ˌI"}.get(word)
