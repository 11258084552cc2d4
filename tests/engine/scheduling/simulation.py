"""The real scheduler on a simulated clock, with a model whose costs it is not told."""

import heapq
import itertools
import math
import random
from dataclasses import dataclass, field

from firstword.core.errors import BusyError
from firstword.engine.scheduling.claim import Claim, Progress
from firstword.engine.scheduling.demand import Outlook
from firstword.engine.scheduling.scheduler import Scheduler


@dataclass(eq=False)
class Request:
    at_s: float
    phrases_s: list
    batch: bool = False
    session: str | None = None
    refusable: bool = True
    then: object = None
    """Called with the request when it has ended or been refused."""

    refusal: BusyError | None = None
    arrivals: list = field(default_factory=list)
    """Of audio at the listener, as (time, length)."""
    remaining_s: float = 0.0
    opened: int = 0
    claim: Claim | None = None
    found_it_idle: bool = False

    def outlook(self):
        ahead_s = self.phrases_s[self.opened :]
        return Outlook(
            workload="model", remaining_s=self.remaining_s, next_s=sum(ahead_s[:1]), later_s=sum(ahead_s[1:])
        )

    @property
    def first_sound_s(self):
        return self.arrivals[0][0] - self.at_s

    @property
    def heard_s(self):
        return sum(length_s for _, length_s in self.arrivals)

    @property
    def gap_s(self):
        """For a player that starts 50 ms after the first audio."""
        return self.played_until_s - self.arrivals[0][0] - 0.05 - self.heard_s

    @property
    def played_until_s(self):
        dry_at_s = self.arrivals[0][0] + 0.05
        for at_s, length_s in self.arrivals:
            dry_at_s = max(dry_at_s, at_s) + length_s
        return dry_at_s


class Simulation:
    def __init__(self, *, real_time_factor=0.07, cores=2, limit_s=2.0, jitter=0.1, seed=0, max_batch=64):
        self.scheduler = Scheduler(cores=cores, first_sound_limit_s=limit_s, session_idle_s=30, max_batch=max_batch)
        self.real_time_factor, self.jitter, self.chance = real_time_factor, jitter, random.Random(seed)
        self.limit_s = limit_s
        self.now_s, self.idle_with_work_s, self.shares_seen = 0.0, 0.0, set()
        self.requests = []
        self._coming, self._order = [], itertools.count()
        self._open, self._steps, self._held_s = {}, {}, {}
        self.add(Request(0, [1.5]))
        self.run()
        self.requests.clear()

    def add(self, request):
        self.requests.append(request)
        heapq.heappush(self._coming, (request.at_s, next(self._order), request))
        return request

    def ask(self, after_s, phrases_s, **options):
        return self.add(Request(self.now_s + after_s, phrases_s, **options))

    def run(self, for_s=math.inf):
        until_s, scheduler = self.now_s + for_s, self.scheduler
        while self.now_s < until_s and (self._coming or self._open or until_s < math.inf):
            ends_s = [
                self.now_s + left_s / self._speed(claim) for claim, (left_s, _) in self._steps.items() if claim.cores
            ]
            next_s = min(until_s, scheduler.next_event_s(), *ends_s, *(at_s for at_s, *_ in self._coming[:1]))
            assert next_s < math.inf, "there is work that nothing will ever do"
            if self._open and not ends_s:
                self.idle_with_work_s += next_s - self.now_s
            for claim, step in self._steps.items():
                step[0] -= (next_s - self.now_s) * self._speed(claim)
            self.now_s = next_s
            scheduler.advance(next_s)
            for claim in [claim for claim, (left_s, _) in self._steps.items() if left_s < 1e-9]:
                self._finish(claim)
            while self._coming and self._coming[0][0] <= self.now_s:
                self._admit(heapq.heappop(self._coming)[2])
            self._release(None)
            while claim := scheduler.next_step():
                self._begin(claim)
            scheduler.deal_cores()
            self.shares_seen.add(tuple(sorted(claim.cores for claim in self._steps)))
        return self

    def _speed(self, claim):
        return claim.cores / self.scheduler.cores

    def _admit(self, request):
        claim = Claim(outlook=request.outlook(), batch=request.batch, session=request.session)
        request.found_it_idle = not self._open
        try:
            self.scheduler.admit(claim, refusable=request.refusable)
        except BusyError as error:
            request.refusal = error
            if request.then:
                request.then(request)
        else:
            request.claim, self._open[claim], self._held_s[claim] = claim, request, 0.0

    def _begin(self, claim):
        request, window_s = self._open[claim], self.scheduler.begin(claim)
        opened_s = 0.0
        if not request.remaining_s:
            opened_s = request.remaining_s = request.phrases_s[request.opened]
            request.opened += 1
        made_s = min(window_s, request.remaining_s)
        request.remaining_s -= made_s
        cost_s = self.real_time_factor * (0.3 * (opened_s + 0.5) if opened_s else 0.62 * (made_s + 0.08))
        progress = Progress(
            outlook=request.outlook(), made_s=made_s, opened_s=opened_s, rendered_s=0 if opened_s else made_s
        )
        self._steps[claim] = [cost_s * self.chance.uniform(1 - self.jitter, 1 + self.jitter), progress]

    def _finish(self, claim):
        _, progress = self._steps.pop(claim)
        self._held_s[claim] += progress.made_s
        self.scheduler.finish(claim, progress)
        self._release(claim)
        if progress.outlook.is_empty:
            self.scheduler.remove(claim)
            request = self._open.pop(claim)
            if request.then:
                request.then(request)

    def _release(self, stepped):
        for claim in self.scheduler.releases(stepped):
            self._open[claim].arrivals.append((self.now_s, self._held_s[claim]))
            self._held_s[claim] = 0.0
