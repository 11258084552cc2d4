"""Roman numerals, where the word before shows that the letters are a number."""

import re
import unicodedata

from firstword.text.normalize.english import numerals as say
from firstword.text.normalize.english.context import FUNCTION_WORDS
from firstword.text.normalize.rules import Match, Scene, after, before, join, rule, word_set

_WELL_FORMED = re.compile(r"M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_COUNTED = word_set("""
    war chapter chapters part parts volume vol book act scene section article title phase stage type class level grade
    tier episode season round bowl appendix annex schedule table figure plate canto psalm mark mk division category
    series unit module lesson step factor olympiad vatican apollo saturn fantasy year
""")
_RULERS = word_set("""
    henry edward george william richard james charles elizabeth mary louis philip philippe felipe carlos frederick
    wilhelm napoleon nicholas alexander peter catherine ivan john paul pius leo benedict gregory clement innocent urban
    francis ferdinand alfonso constantine gustaf gustav olav harald haakon christian margrethe ramesses ramses rameses
    thutmose amenhotep cleopatra ptolemy darius xerxes mehmed suleiman rama otto leopold albert victor emmanuel juan
    robert david joseph boniface sixtus julius isabella abdullah mohammed
""")
_TITLES = word_set("king queen pope emperor empress tsar czar kaiser prince pharaoh sultan duke")
_ALSO_ACRONYMS = word_set("CD CV DC MC MD MM MI DI CC CI CM DL ML XL LI MIX DIV CLI MCC")
_VERBS_AFTER_I = word_set(
    "am was have had will would can could do did think know want need like said saw met read wrote"
)


def roman_value(letters: str) -> int | None:
    if not letters or not _WELL_FORMED.fullmatch(letters):
        return None
    values = [_VALUES[letter] for letter in letters]
    return sum(-value if value < ahead else value for value, ahead in zip(values, [*values[1:], 0], strict=True))


@rule("W", r"WW ?(II?|[12])\b")
def world_war(match: Match, scene: Scene) -> str:
    return "World War one" if match[1] in ("I", "1") else "World War two"


@rule("IVXLCDMivxⅠ-ⅿ", r"([IVXLCDM]{1,15}|[ivx]{1,6}|[Ⅰ-ⅿ]{1,8})('s)?(?![\w'&+#]|-[a-z]|\.[A-Za-z])", kind="roman")
def roman(match: Match, scene: Scene) -> str | None:
    letters = unicodedata.normalize("NFKC", match[1])
    value = roman_value(letters.upper())
    words = value and _read(match, letters, value, scene)
    return words + (match[2] or "") if words else None


def _read(match: Match, letters: str, value: int, scene: Scene) -> str | None:
    recent = before(match, 3, keep_case=True)
    if recent[0] == "." and recent[1].lower() in ("vol", "mk", "ch", "pt"):
        recent = ["Volume", *recent[2:], ""]
    name, cue, following = recent[0], recent[0].lower(), after(match, 1)[0]
    is_certain = not match[1].isascii()
    cardinal = say.cardinal(value, scene)
    if letters.islower() and not is_certain:
        is_item = name in ("(", "") and following == ")" and letters != "x"
        return cardinal if is_item or (len(letters) > 1 and (cue in _COUNTED or cue == "page")) else None
    is_ruler = name[:1].isupper() and (cue in _RULERS or _TITLES & {word.lower() for word in recent[1:]})
    if letters == "I" and not is_certain:
        # The pronoun: "the part I like", "I told Henry I would".
        if following in _VERBS_AFTER_I or not name[:1].isupper():
            return None
        is_titled = bool(_TITLES & {word.lower() for word in recent[1:]})
        if (
            is_ruler
            and not is_titled
            and following.isalpha()
            and following not in ("of", "and", "ruled", "reigned", "in", "is")
        ):
            return None
    elif len(letters) == 1 and letters not in "VX" and not is_certain:
        return cardinal if cue == "bowl" else None
    if cue in _COUNTED and (letters not in _ALSO_ACRONYMS or cue in ("bowl", "chapter", "psalm")):
        return cardinal
    if (
        is_ruler
        and value < 40
        and not (
            len(letters) == 1
            and following == "."
            and after(match, 2)[1].istitle()
            and cue not in ("henry", "charles", "elizabeth", "george")
        )
    ):
        return join("the", say.ordinal(value, scene))
    if is_certain:
        return cardinal
    if len(letters) == 1 or letters in _ALSO_ACRONYMS or letters in ("XXX", "XX"):
        return None
    is_name = name.istitle() and cue not in FUNCTION_WORDS
    if is_name and value <= 4 and recent[1].lower() in _RULERS:
        return join("the", say.ordinal(value, scene))  # "John Smith III"
    if following.lower() in ("century", "dynasty", "olympiad"):
        return say.ordinal(value, scene)
    if letters == "IV":
        continues = name in ("and", "or", "to", "-", "–", ",") and roman_value(recent[1])
        return cardinal if is_name or continues else None
    if value > 1000 and len(letters) > 3:
        return say.in_pairs(value, scene)
    return cardinal if value < 40 or is_name else None
