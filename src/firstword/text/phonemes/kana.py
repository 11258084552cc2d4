"""Katakana as the phonemes of Kokoro's Japanese voices."""

import re

_ROWS = {
    "アイウエオ": "a i ɯ e o",
    "ァィゥェォ": "a i ɯ e o",
    "カキクケコ": "ka kʲi kɯ ke ko",
    "ガギグゲゴ": "ɡa ɡʲi ɡɯ ɡe ɡo",
    "サシスセソ": "sa ɕi sɨ se so",
    "ザジズゼゾ": "ʣa ʥi zɨ ʣe ʣo",
    "タチツテト": "ta ʨi ʦɨ te to",
    "ダヂヅデド": "da ʥi zɨ de do",
    "ナニヌネノ": "na ɲi nɯ ne no",
    "ハヒフヘホ": "ha çi ɸɯ he ho",
    "バビブベボ": "ba bʲi bɯ be bo",
    "パピプペポ": "pa pʲi pɯ pe po",
    "マミムメモ": "ma mʲi mɯ me mo",
    "ヤユヨャュョ": "ja jɯ jo ja jɯ jo",
    "ラリルレロ": "ɾa ɾʲi ɾɯ ɾe ɾo",
    "ワヰヱヲヮ": "βa i e o βa",
    "ヷヸヴヹヺ": "va vʲi vɯ ve vo",
    "ヵヶッーン": "ka ke ʔ ː ɴ",
}
_SOUNDS = {kana: sound for row, sounds in _ROWS.items() for kana, sound in zip(row, sounds.split(), strict=True)}
_GLIDES = {"ャ": "a", "ュ": "ɨ", "ョ": "o"}
_ONSETS = {"イ": "j", "ウ": "β", "ク": "kᵝ", "グ": "ɡᵝ"}
_MORA = re.compile("[^ァィゥェォャュョッーン][ァィゥェォャュョ]|.")
_FROM_HIRAGANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
_NASALS = {"ɴ(?=[mpb])": "m", "ɴ(?=[kɡ])": "ŋ", "ɴ(?=[ɲʨʥ])": "ɲ", "ɴ(?=[ntdɾz])": "n"}


def sounds(kana: str) -> str | None:
    """The phonemes of katakana or hiragana, or None if there is anything else."""
    katakana = re.sub("(.)[ゝゞヽヾ]", r"\1\1", kana.translate(_FROM_HIRAGANA))
    if not all(letter in _SOUNDS for letter in katakana):
        return None
    return "".join(map(_mora, _MORA.findall(katakana)))


def assimilated(phonemes: str, following: str = "") -> str:
    """With each ン said in the place of the consonant after it."""
    text = phonemes + following[:1]
    for pattern, nasal in _NASALS.items():
        text = re.sub(pattern, nasal, text)
    return text[: len(phonemes)]


def _mora(kana: str) -> str:
    if len(kana) == 1:
        return _SOUNDS[kana]
    full, small = kana[0], kana[1]
    vowel = _GLIDES.get(small) or _SOUNDS[small]
    if _SOUNDS[full].endswith(_SOUNDS[small]):
        return _SOUNDS[full] + "ː"
    onset = _ONSETS.get(full) or _SOUNDS[full][:-1]
    palatal = (small in _GLIDES or small == "ィ") and onset in ("t", "d", "ʦ", "ɸ", "v")
    return onset + "ʲ" * palatal + vowel
