"""What to tell a caller whose voice can read none of their text."""

from collections.abc import Sequence

from firstword.core.errors import InvalidRequestError, quoted
from firstword.text.phonemes import check_language, unreadable

# Mandarin goes first: Japanese can be told from it only by its kana.
_VOICES = {
    "en-us": "af_heart",
    "zh": "zf_xiaobei",
    "ja": "jf_alpha",
    "hi": "hf_alpha",
    "ru": "ru_RU-irina-medium",
    "ar": "ar_JO-kareem-medium",
    "ko": "ko_KR-kss-medium",
    "el": "el_GR-rapunzelina-medium",
    "bn": "bn_BD-google-medium",
    "gu": "gu_IN-google-medium",
    "hy": "hy_AM-gor-medium",
    "ka": "ka_GE-natia-medium",
    "kn": "kn_IN-google-medium",
    "ml": "ml_IN-meera-medium",
    "si": "si_LK-google-medium",
    "ta": "ta_IN-google-medium",
    "te": "te_IN-maya-medium",
}


def nothing_readable(unread: Sequence[str], language: str) -> InvalidRequestError:
    sample = " ".join(unread[:20])[:200]
    problem = f"the voice reads {language}, and can read none of the text ({quoted(sample, 30)})"
    fitting = next((other for other in _VOICES if not unreadable(sample, other)), None)
    if fitting is None or fitting == language:
        return InvalidRequestError(f"{problem}; `firstword voices` lists the voices by language", param="input")
    advice = f"try a voice such as {_VOICES[fitting]}"
    try:
        check_language(fitting)
    except InvalidRequestError as missing_extra:
        advice += f". {missing_extra}"
    return InvalidRequestError(f"{problem}; {advice}", param="input")
