"""Telling what was said from what Whisper writes when it hears no words."""

from firstword.agent.hearing.fillers import ASIDE
from firstword.agent.hearing.whisper import Decoding

_CLEAR_SPEECH = 0.5
_GUESS = -1.0
_GIBBERISH = -2.5
"""Mean log probabilities of a token. A lone word that was really said can be as low as -1.5."""


def is_invented(decoding: Decoding, voice_probability: float) -> bool:
    """No list of phrases can do this, as callers do say "Thank you". So the VAD's best frame is the other witness."""
    if not any(map(str.isalnum, ASIDE.sub("", decoding.text))) or decoding.mean_log_probability < _GIBBERISH:
        return True
    guessed = decoding.mean_log_probability < _GUESS
    if voice_probability < _CLEAR_SPEECH:
        return guessed or decoding.loops or decoding.no_speech_probability > 0.5
    return guessed and decoding.no_speech_probability > 0.7
