"""A card's batching policy, driven as its worker threads drive it."""

import math
from collections import deque
from dataclasses import dataclass

from firstword.capacity.simulation.clock import SESSION_IDLE_S, Simulation
from firstword.capacity.simulation.machine import Machine
from firstword.capacity.simulation.request import WORKLOAD, Request
from firstword.engine.batching.policy import IN_FLIGHT, Batch, Policy, Work
from firstword.engine.scheduling.claim import Claim, Progress
from firstword.models.kokoro.batched.phrase import WINDOW_S

_PRIMED_SIZES = (1, 4, 16)
_PRIMED_PHRASE_S = 4.0


@dataclass
class _Flight:
    batch: Batch
    progress: list[Progress]
    ends_s: float


class BatchSimulation(Simulation):
    """The card takes the batches that are in flight one after another."""

    def __init__(self, machine: Machine, *, limit_s: float, seed: int = 0) -> None:
        super().__init__(machine, seed)
        self.policy = Policy(first_sound_limit_s=limit_s, session_idle_s=SESSION_IDLE_S, max_batch=1)
        self._flights: deque[_Flight] = deque()
        for size in _PRIMED_SIZES:
            self.policy.learn(Work.OPENING, WORKLOAD, size, machine.opening.of(size * _PRIMED_PHRASE_S))
            self.policy.learn(Work.WINDOW, WORKLOAD, size, machine.window.of(size * WINDOW_S))

    def _next_event_s(self) -> float:
        return min(self.policy.next_event_s(), self._flights[0].ends_s if self._flights else math.inf)

    def _advance(self, to_s: float) -> None:
        self.now_s = to_s
        self.policy.advance(to_s)
        while self._flights and self._flights[0].ends_s <= to_s:
            flight = self._flights.popleft()
            self.policy.finish(flight.batch)
            for claim, progress in zip(flight.batch.claims, flight.progress, strict=True):
                self._open[claim].held_s += progress.made_s
                if self.policy.stepped(claim, progress):
                    self._open[claim].hear(to_s)
                if progress.outlook.is_empty:
                    self.policy.remove(claim)
                    self._end(self._open.pop(claim))
                else:
                    self._offer(claim)

    def _admit(self, claim: Claim, request: Request) -> None:
        self.policy.admit(claim, refusable=request.refusable)
        self._offer(claim)

    def _offer(self, claim: Claim) -> None:
        self.policy.offer(claim, Work.WINDOW if claim.outlook.remaining_s else Work.OPENING)

    def _schedule(self) -> None:
        for claim in self.policy.releases():
            self._open[claim].hear(self.now_s)
        while len(self._flights) < IN_FLIGHT and (batch := self.policy.next_batch()):
            progress = [self._open[claim].step(WINDOW_S) for claim in batch.claims]
            size_s = sum(each.opened_s or each.rendered_s for each in progress)
            begins_s = self._flights[-1].ends_s if self._flights else self.now_s
            ends_s = begins_s + self._jittered(self.machine.stage_of(progress[0]).of(size_s))
            self._flights.append(_Flight(batch, progress, ends_s))
