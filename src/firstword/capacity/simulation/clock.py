"""What every lane's simulation has: the time, and the requests that are still to come."""

import heapq
import itertools
import math
import random
from abc import ABC, abstractmethod
from typing import Self

from firstword.capacity.simulation.machine import Machine
from firstword.capacity.simulation.request import Request
from firstword.core.errors import BusyError
from firstword.engine.scheduling.claim import Claim

SESSION_IDLE_S = 30.0


class Simulation(ABC):
    def __init__(self, machine: Machine, seed: int) -> None:
        self.machine, self.chance = machine, random.Random(seed)
        self.now_s = 0.0
        self._stopped = False
        self._open: dict[Claim, Request] = {}
        self._coming: list[tuple[float, int, Request]] = []
        self._order = itertools.count()

    def add(self, request: Request) -> Request:
        request.pausable = self.machine.pausable
        heapq.heappush(self._coming, (request.at_s, next(self._order), request))
        return request

    def run(self, for_s: float = math.inf) -> Self:
        """Until nothing is left to do, unless a time is given."""
        until_s = self.now_s + for_s
        while self.now_s < until_s and not self._stopped:
            next_s = min(until_s, self._next_event_s(), self._coming[0][0] if self._coming else math.inf)
            if math.isinf(next_s):
                break
            self._advance(next_s)
            while self._coming and self._coming[0][0] <= next_s:
                self._arrive(heapq.heappop(self._coming)[2])
            self._schedule()
        return self

    def stop(self) -> None:
        self._stopped = True

    def _arrive(self, request: Request) -> None:
        claim = Claim(outlook=request.outlook(), batch=request.batch, session=request.session)
        try:
            self._admit(claim, request)
        except BusyError as error:
            request.refusal = error
            self._end(request)
        else:
            request.claim, self._open[claim] = claim, request

    def _end(self, request: Request) -> None:
        if request.then:
            request.then(request)

    def _jittered(self, cost_s: float) -> float:
        return cost_s * self.chance.uniform(1 - self.machine.jitter, 1 + self.machine.jitter)

    @abstractmethod
    def _next_event_s(self) -> float: ...

    @abstractmethod
    def _advance(self, to_s: float) -> None:
        """Move the clock, and end the steps that are then done."""

    @abstractmethod
    def _admit(self, claim: Claim, request: Request) -> None: ...

    @abstractmethod
    def _schedule(self) -> None:
        """Give out the audio that is due, and begin the steps that can begin."""
