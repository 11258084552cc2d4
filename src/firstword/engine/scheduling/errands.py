"""Work that is not speech, such as recognition. It cannot pause, so it starts only when the listeners can wait."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from firstword.engine.scheduling.costs import Rate

_PATIENCE_S = {True: 1.0, False: 8.0}
"""By urgency. An errand that has waited this long starts, and the operating system shares the cores."""
_LEAST_S = 0.002
"""One that ends sooner found that it was no longer wanted, which says nothing of what its kind costs."""


@dataclass(kw_only=True, eq=False)
class Errand:
    kind: str
    size: float
    cores: int
    urgent: bool
    due_s: float = 0.0
    began_s: float | None = None


class ErrandQueue:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._waiting: list[Errand] = []
        self._running: list[Errand] = []
        self._rates: defaultdict[str, Rate] = defaultdict(Rate)

    @property
    def held_cores(self) -> int:
        return min(self._cores, sum(errand.cores for errand in self._running))

    def add(self, errand: Errand, now_s: float) -> None:
        errand.cores, errand.due_s = min(errand.cores, self._cores), now_s + _PATIENCE_S[errand.urgent]
        self._waiting.append(errand)
        self._waiting.sort(key=lambda each: each.due_s)

    def start(self, now_s: float, can_spare: Callable[[float], bool]) -> list[Errand]:
        """Those that begin now. They go in order, so that a run of narrow ones cannot keep a wide one waiting."""
        started = []
        while self._waiting and self.held_cores + (errand := self._waiting[0]).cores <= self._cores:
            owed_s = sum(self._cost_left_s(each, now_s) for each in (errand, *self._running))
            if now_s < errand.due_s and not can_spare(owed_s):
                break
            errand.began_s = now_s
            self._running.append(self._waiting.pop(0))
            started.append(errand)
        return started

    def finish(self, errand: Errand, now_s: float) -> None:
        if errand.began_s is None:
            self._waiting.remove(errand)
        else:
            self._running.remove(errand)
            if now_s - errand.began_s >= _LEAST_S:
                self._rates[errand.kind].add(max(errand.size, 1e-6), now_s - errand.began_s, now_s)

    def due_times_s(self) -> list[float]:
        return [errand.due_s for errand in self._waiting[:1]]

    def _cost_left_s(self, errand: Errand, now_s: float) -> float:
        spent_s = 0.0 if errand.began_s is None else now_s - errand.began_s
        return max(0.0, self._rates[errand.kind].value * errand.size - spent_s) * errand.cores / self._cores
