"""The real policy on a simulated clock, with a card whose costs it is not told."""

import heapq
import itertools
import math
import random
from dataclasses import dataclass

from firstword.core.errors import BusyError
from firstword.engine.batching.policy import IN_FLIGHT, Policy, Work
from firstword.engine.scheduling.claim import Claim
from firstword.models.kokoro.batched.phrase import WINDOW_S
from tests.engine.scheduling.simulation import Request


@dataclass(frozen=True)
class Card:
    """A batch costs so much to launch, and so much more for each window, or each second of speech that it opens."""

    window_launch_s: float
    window_s: float
    opening_launch_s: float
    opening_s: float

    def listeners(self, phrase_s):
        """How many it could carry if launching cost nothing."""
        return phrase_s / (math.ceil(phrase_s / WINDOW_S) * self.window_s + phrase_s * self.opening_s)


LARGE = Card(0.002, 0.0004, 0.008, 0.0002)
SMALL = Card(0.003, 0.004, 0.02, 0.002)
PROCESSOR = Card(0.01, 0.8, 0.05, 0.1)


class Simulation:
    def __init__(self, card, *, limit_s=2.0, seed=0, max_batch=64):
        self.policy = Policy(first_sound_limit_s=limit_s, session_idle_s=30, max_batch=max_batch)
        self.card, self.chance = card, random.Random(seed)
        self.now_s, self.requests, self.batches = 0.0, [], []
        self._coming, self._order = [], itertools.count()
        self._open, self._held_s, self._left_s = {}, {}, {}
        for rows in (1, 4, 16, 64) if card is not PROCESSOR else ():
            window_s = card.window_launch_s + rows * card.window_s
            self.policy.learn(Work.WINDOW, "model", rows, window_s)
            self.policy.learn(Work.OPENING, "model", rows, window_s + card.opening_launch_s + 4 * rows * card.opening_s)
        self.ask(0, [2.0])
        self.run().requests.clear()
        self.batches.clear()

    def ask(self, after_s, phrases_s, **options):
        self.requests.append(request := Request(self.now_s + after_s, phrases_s, **options))
        heapq.heappush(self._coming, (request.at_s, next(self._order), request))
        return request

    def run(self):
        policy, left_s = self.policy, self._left_s
        while self._coming or self._open:
            ends_s = [self.now_s + cost_s * len(left_s) for cost_s in left_s.values()]
            assert ends_s or not self._open, "there is work that nothing is doing"
            next_s = max(self.now_s, min([policy.next_event_s(), *ends_s, *(at_s for at_s, *_ in self._coming[:1])]))
            for batch in left_s:
                left_s[batch] -= (next_s - self.now_s) / len(left_s)
            self.now_s = next_s
            policy.advance(next_s)
            for batch in [batch for batch, cost_s in left_s.items() if cost_s < 1e-9]:
                self._finish(batch)
            while self._coming and self._coming[0][0] <= next_s:
                self._admit(heapq.heappop(self._coming)[2])
            for claim in policy.releases():
                self._release(claim)
            while len(left_s) < IN_FLIGHT and (batch := policy.next_batch()):
                self._begin(batch)
        return self

    def _admit(self, request):
        claim = Claim(outlook=request.outlook(), batch=request.batch, session=request.session)
        try:
            self.policy.admit(claim, refusable=request.refusable)
        except BusyError as error:
            request.refusal = error
            if request.then:
                request.then(request)
        else:
            request.claim, self._open[claim], self._held_s[claim] = claim, request, 0.0
            self.policy.offer(claim, Work.OPENING)

    def _begin(self, batch):
        card = self.card
        cost_s = card.window_launch_s + card.window_s * len(batch.claims)
        if batch.work is Work.OPENING:
            cost_s += card.opening_launch_s + card.opening_s * sum(claim.outlook.next_s for claim in batch.claims)
        self._left_s[batch] = cost_s * self.chance.uniform(0.9, 1.1)
        self.batches.append(batch)

    def _finish(self, batch):
        del self._left_s[batch]
        self.policy.finish(batch)
        for claim in batch.claims:
            request = self._open[claim]
            assert (batch.work is Work.WINDOW) == bool(claim.outlook.remaining_s)
            progress = request.step(WINDOW_S)
            self._held_s[claim] += progress.made_s
            if self.policy.stepped(claim, progress):
                self._release(claim)
            if claim.outlook.is_empty:
                self.policy.remove(claim)
                del self._open[claim]
                if request.then:
                    request.then(request)
            else:
                self.policy.offer(claim, Work.WINDOW if claim.outlook.remaining_s else Work.OPENING)

    def _release(self, claim):
        self._open[claim].arrivals.append((self.now_s, self._held_s[claim]))
        self._held_s[claim] = 0.0
