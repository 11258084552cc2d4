"""The policy: which stream is stepped next, by how much, and when its listener may start.

Pure functions of times and costs, with no clock, thread or tensor.
"""

from collections.abc import Sequence
from dataclasses import dataclass

FIRST_WINDOW_S = 0.1
MAX_WINDOW_S = 1.0
MAX_AHEAD_S = 8.0
"""Audio that may wait for a reader. Past this, a stream gets no compute."""
START_SLACK_S = 0.25
"""A stream that has not begun gives way to any listener who would run dry this soon after it asked."""
PLAYER_DELAY_S = 0.03
"""Players start some 50 ms after the first audio arrives. This counts on part of that."""
RIVAL_BUFFER_S = 2.0
"""A stream with less than this in hand will soon want the worker."""

_UTTER_BASE_S, _UTTER_PER_PHONEME_S = 0.015, 0.001


@dataclass(frozen=True, kw_only=True)
class Costs:
    """What a stream's own work has lately taken."""

    real_time_factor: float = 0.0
    """Compute over audio, for its windows."""
    window_s: float = FIRST_WINDOW_S
    """The window that this holds for. A shorter one would cost more a second, so windows do not shrink."""
    utter_scale: float = 1.0
    """Its `utter` against the usual 15 ms and 1 ms a phoneme."""
    opening_s: float = 0.0
    """A phrase's first step, for a model that streams."""
    opening_per_phoneme_s: float = 0.0
    """The same for a model that renders the whole phrase in its first step."""

    def start_s(self, phonemes: int) -> float:
        """From a phrase's phonemes to its first audio."""
        return self.utter_scale * usual_utter_s(phonemes) + self.opening_s + self.opening_per_phoneme_s * phonemes


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """The work that lies ahead of a stream."""

    remaining_s: float
    """Of the phrase under way."""
    pause_s: float
    """Silence to follow, which costs nothing."""
    next_phonemes: int
    """The size of the phrase after that, or 0 if there is none."""


def usual_utter_s(phonemes: int) -> float:
    return _UTTER_BASE_S + _UTTER_PER_PHONEME_S * phonemes


def deadline_s(*, dry_at_s: float, asked_at_s: float, held_s: float) -> float:
    """When a stream's listener runs dry or, if they have nothing to play yet, when they should have."""
    return (dry_at_s if dry_at_s > asked_at_s else asked_at_s + START_SLACK_S) + held_s


def most_urgent(deadlines_s: Sequence[float]) -> int:
    return min(range(len(deadlines_s)), key=deadlines_s.__getitem__)


def sharers(deadlines_s: Sequence[float], now_s: float) -> int:
    """How many streams the worker's time is about to be shared between."""
    return max(1, sum(due_s < now_s + RIVAL_BUFFER_S for due_s in deadlines_s))


def window_s(buffered_s: float, costs: Costs, shared_by: int, *, playing: bool = True) -> float:
    """Windows grow with the buffer, as far as they can be computed in half of it once the listener is playing."""
    real_time_factor = costs.real_time_factor * shared_by
    affordable_s = buffered_s / max(0.5, 2 * real_time_factor if playing else 1)
    return min(MAX_WINDOW_S, max(costs.window_s, affordable_s))


def can_start(held_s: float, outlook: Outlook, costs: Costs, shared_by: int) -> bool:
    """Whether a listener who is given `held_s` of audio now would reach the next phrase without a gap."""
    if held_s >= MAX_AHEAD_S:
        return True
    real_time_factor = costs.real_time_factor * shared_by
    buffered_s, remaining_s = held_s, outlook.remaining_s
    while remaining_s > 0:
        step_s = min(remaining_s, window_s(buffered_s, costs, shared_by))
        if step_s * real_time_factor > buffered_s + PLAYER_DELAY_S:
            return False
        buffered_s += step_s * (1 - real_time_factor)
        remaining_s -= step_s
    start_s = costs.start_s(outlook.next_phonemes) * shared_by if outlook.next_phonemes else 0.0
    return start_s <= buffered_s + outlook.pause_s + PLAYER_DELAY_S
