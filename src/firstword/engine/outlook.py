"""Estimates the speech that a stream has still to make, for the scheduler."""

from firstword.engine.scheduling.demand import Outlook
from firstword.engine.script import Script
from firstword.engine.track import Track

_PHONEME_S, _CHARACTER_S = 0.055, 0.06
# A phrase that has not been cut yet is no longer than the reader allows for the audio made so far.
_SHORTEST_LIMIT_S, _LONGEST_LIMIT_S, _LIMIT_PER_MADE_S = 3.6, 18.0, 9.0
_LEAST_PHRASE_S = 0.5


def outlook_of(script: Script, track: Track, *, has_text: bool) -> Outlook:
    """`has_text` says that the script can add lines without waiting for its sender."""
    lines = [line for line in script.lines if line.phonemes]
    phrases_s = [len(line.phonemes) * _PHONEME_S / line.speed for line in lines]
    if has_text:
        text_s = max(_LEAST_PHRASE_S, script.pending_chars * _CHARACTER_S) / script.speed
        limit_s = min(
            _LONGEST_LIMIT_S, max(_SHORTEST_LIMIT_S, _LIMIT_PER_MADE_S * (track.length_s + track.remaining_s))
        )
        phrases_s += [min(text_s, limit_s / script.speed), max(0.0, text_s - limit_s / script.speed)]
    line = track.line if track.remaining_s or not lines else lines[0]
    voice, speed = (line.voice, line.speed) if line else (script.own_voice, script.speed)
    return Outlook(
        workload=voice.model_name,
        pausable=voice.voice.pausable,
        remaining_s=track.remaining_s,
        pause_s=track.owed_pause_s,
        next_s=sum(phrases_s[:1]),
        later_s=sum(phrases_s[1:]),
        density=(1 + speed) / 2,
    )
