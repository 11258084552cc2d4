"""Learns what a stream's work costs from the time that it takes."""

import statistics
from collections import defaultdict, deque
from dataclasses import replace

from firstword.engine import pacing

_FREE = 0.002
"""A window with a lower real-time factor was rendered earlier, and only handed over."""
_UNKNOWN = 10.0
"""So slow that a stream is held until it has measured a window of its own."""


class History:
    """Each model's real-time factor on the early windows of its latest streams.

    A model may render its first window within `utter`, so a new stream has nothing of its own to go by when it must
    decide whether to send that window. A median, so that one stall changes nothing.
    """

    def __init__(self) -> None:
        self._factors: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=5))

    def add(self, model_name: str, real_time_factor: float) -> None:
        self._factors[model_name].append(real_time_factor)

    def expected(self, model_name: str) -> float:
        return statistics.median_low(self._factors[model_name] or [_UNKNOWN])


class Meter:
    def __init__(self, history: History) -> None:
        self.costs = pacing.Costs()
        self._history = history
        self._model_name = ""
        self._has_measured = False
        self._opening_phonemes = 0
        """The size of a phrase that has yet to take its first step."""

    def uttered(self, model_name: str, phonemes: int, cost_s: float) -> None:
        if model_name != self._model_name:
            self._model_name, self._has_measured = model_name, False
            self.costs = pacing.Costs(real_time_factor=self._history.expected(model_name))
        self.costs = replace(self.costs, utter_scale=cost_s / pacing.usual_utter_s(phonemes))
        self._opening_phonemes = phonemes

    def stepped(self, *, window_s: float, made_s: float, cost_s: float, finished: bool) -> None:
        phonemes, self._opening_phonemes = self._opening_phonemes, 0
        if phonemes:
            self.costs = replace(
                self.costs,
                opening_s=0.0 if finished else cost_s,
                opening_per_phoneme_s=cost_s / phonemes if finished else 0.0,
            )
        # The sliver that ends a phrase says little about the speed of a full window.
        elif made_s >= window_s / 2:
            self.costs = replace(self.costs, real_time_factor=cost_s / made_s, window_s=window_s)
            if not self._has_measured and cost_s / made_s > _FREE:
                self._has_measured = True
                self._history.add(self._model_name, cost_s / made_s)

    def start_afresh(self) -> None:
        """The listener is waiting again, so windows start short again."""
        self.costs = replace(self.costs, window_s=pacing.FIRST_WINDOW_S)
