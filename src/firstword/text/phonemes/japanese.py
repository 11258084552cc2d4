"""Japanese as Kokoro was trained: MeCab's words with UniDic's readings, grouped by misaki's word list."""

import shlex
import threading
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

import fugashi
import unidic_lite

from firstword.text.phonemes import east_asian, kana
from firstword.text.phonemes.table import PackedTable
from firstword.text.phonemes.word import Word

# UniDic's first reading of these is a formal one.
_EVERYDAY = {("私", "ワタクシ"): "ワタシ", ("日本", "ニッポン"): "ニホン", ("明日", "アス"): "アシタ"}
_MAX_GROUP = 6
# MeCab reuses one lattice for every call.
_TAGGING = threading.Lock()


def read(words: list[Word]) -> None:
    east_asian.read(words, "ja", _syllables)


def _syllables(text: str) -> Iterator[east_asian.Syllable]:
    with _TAGGING:
        tagger, compounds = _load()
        tagged = [(node.surface, node.feature.pron or node.surface) for node in tagger(text)]
    surfaces = [surface for surface, _ in tagged]
    sounds = [kana.sounds(_EVERYDAY.get(pair, pair[1])) for pair in tagged]
    start = 0
    while start < len(surfaces):
        ends = range(min(start + _MAX_GROUP, len(surfaces)), start + 1, -1)
        end = next((end for end in ends if compounds.get("".join(surfaces[start:end])) is not None), start + 1)
        for index in range(start, end):
            said = sounds[index]
            following = (sounds[index + 1] or "") if index + 1 < end else ""
            # A held consonant belongs to both of its neighbours.
            held = index > 0 and ((sounds[index - 1] or "").endswith("ʔ") or (said or "").startswith(("ʔ", "ː")))
            yield len(surfaces[index]), said and kana.assimilated(said, following), index == start and not held
        start = end


@cache
def _load() -> tuple[fugashi.Tagger, PackedTable]:
    folder = Path(unidic_lite.DICDIR)
    tagger = fugashi.Tagger(shlex.join(["-d", str(folder), "-r", str(folder / "mecabrc")]))
    words = (files("misaki") / "data" / "ja_words.txt").read_text(encoding="utf-8").split()
    return tagger, PackedTable((word, "") for word in words)
