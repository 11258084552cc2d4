"""Calls: sessions and open streams, which hold a share of the machine while they are silent."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

# A new call is taken to be speech half of the time, until about this much of it has been heard.
_USUAL_TALK_RATIO, _PRIOR_S = 0.5, 20.0
_LIVELY_S = 10.0
_LEAST_TALK_RATIO = 0.05
_DEVIATIONS = 1.5
"""Room is kept for this many standard deviations more calls to speak at once than do on average."""


class OwnCall:
    """The key of a call that is one stream, and ends with it."""


@dataclass(kw_only=True, eq=False)
class Call:
    began_s: float
    real_time_factor: float
    spoken_s: float = 0.0
    heard_until_s: float = 0.0
    streams: int = 0

    def talk_ratio(self, now_s: float) -> float:
        lasted_s = max(now_s, self.heard_until_s) - self.began_s
        ratio = (self.spoken_s + _USUAL_TALK_RATIO * _PRIOR_S) / (lasted_s + _PRIOR_S)
        return min(1.0, max(_LEAST_TALK_RATIO, ratio))


class Calls:
    def __init__(self, idle_s: float) -> None:
        self._idle_s = idle_s
        self._calls: dict[Hashable, Call] = {}

    def __len__(self) -> int:
        return len(self._calls)

    def find(self, key: Hashable) -> Call | None:
        return self._calls.get(key)

    def begin(self, key: Hashable, call: Call) -> None:
        self._calls[key] = call

    def end(self, key: Hashable) -> None:
        self._calls.pop(key, None)

    def expire(self, now_s: float) -> None:
        self._calls = {
            key: call
            for key, call in self._calls.items()
            if call.streams or now_s < max(call.began_s, call.heard_until_s) + self._idle_s
        }

    def any_lively(self, now_s: float) -> bool:
        """Whether any call has spoken lately. If none has, the server is idle, whatever shares they hold."""
        return any(now_s < max(call.began_s, call.heard_until_s) + _LIVELY_S for call in self._calls.values())

    def share(self, now_s: float, *more: Call) -> float:
        """Of the machine, which these calls will seldom need more than."""
        loads = [(call.real_time_factor, call.talk_ratio(now_s)) for call in (*self._calls.values(), *more)]
        mean = sum(cost * ratio for cost, ratio in loads)
        deviation = math.sqrt(sum(cost**2 * ratio * (1 - ratio) for cost, ratio in loads))
        return min(mean + _DEVIATIONS * deviation, sum(cost for cost, _ in loads))
