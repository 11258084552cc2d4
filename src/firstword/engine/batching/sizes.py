"""What batches of each size have cost, and so how large the next should be."""

import math

from firstword.engine.scheduling.costs import Rate

MOST = 64
_PATIENCE_S = 0.1
"""A step that takes this long must be twice as efficient as a short one, since every newcomer waits behind it."""


class Sizes:
    """For one kind of work. Sizes are grouped by powers of two."""

    def __init__(self) -> None:
        self._rates: dict[int, Rate] = {}
        self.best = 1
        self.rate = 0.0
        """The cost of one, in a batch of the best size. A busy lane works at this rate."""

    def add(self, size: float, cost_s: float, now_s: float) -> None:
        group = min(MOST, 1 << max(0, math.ceil(math.log2(size))))
        self._rates.setdefault(group, Rate()).add(size, cost_s, now_s)
        self.best = min(self._rates, key=lambda each: (rate := self._rates[each].value) * (_PATIENCE_S + rate * each))
        self.rate = self._rates[self.best].value

    def limit(self, time_s: float) -> float:
        """The best size however little time there is, since smaller batches would only fall further behind."""
        untried = self.best if 2 * self.best in self._rates else 2 * self.best
        return min(MOST, max(untried, time_s / self.rate if self.rate else 0))
