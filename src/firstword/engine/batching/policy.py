"""Which streams make up the next batch, who is admitted, and when a listener may start."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from firstword.core.errors import BusyError
from firstword.core.load import Load
from firstword.engine.batching.ledger import Ledger
from firstword.engine.batching.queues import TimeQueue
from firstword.engine.batching.shares import Shares
from firstword.engine.batching.sizes import Sizes
from firstword.engine.scheduling.calls import RETRY_S, Call, OwnCall
from firstword.engine.scheduling.claim import PLAYER_DELAY_S, Claim, Progress
from firstword.engine.scheduling.costs import OPENING_OVERHEAD_S, WINDOW_OVERHEAD_S, Costs
from firstword.engine.scheduling.demand import USABLE, Demand, demands_of
from firstword.engine.scheduling.playouts import Playouts
from firstword.engine.scheduling.scheduler import AMPLE_S, BATCH_PATIENCE_S, MAX_HELD_S
from firstword.models.kokoro.batched.phrase import WINDOW_S

IN_FLIGHT = 2
"""Batches at once: the card works on one while the other's audio is copied and handed out."""

_USUAL_OPENING_S = 4.0 + OPENING_OVERHEAD_S
"""An opening of this size counts as one."""
_SHORT_STEP_S, _LONG_STEP_S = 0.02, 0.05
_MARGIN_STEPS = 2 * IN_FLIGHT
"""A stream waits for a place, and then shares the lane. Neither can be cut short."""
_USABLE_AT_START = 0.95
"""More than plans may use, so that a small error in the costs does not put off a start that was promised."""
_MOST_CHORES = 8
_REPLIES_AT_ONCE = 2


class Work(Enum):
    OPENING = auto()
    WINDOW = auto()
    CHORE = auto()
    """Needs no card: reading text, or giving out silence or audio that has been made."""


class _Kind(NamedTuple):
    work: Work
    workload: str
    bulk: bool


@dataclass(eq=False)
class Batch:
    work: Work
    workload: str
    claims: list[Claim]
    size: float = 0.0
    cost_s: float = 0.0


class Policy:
    """Earliest deadline first, a batch at a time. Call `advance` before each of the others, with the time."""

    def __init__(self, *, first_sound_limit_s: float, session_idle_s: float, max_batch: int) -> None:
        self.calls = Shares(session_idle_s)
        self._limit_s, self._max_batch = first_sound_limit_s, max_batch
        self._sizes: defaultdict[tuple[Work, str], Sizes] = defaultdict(Sizes)
        self._queues: defaultdict[_Kind, TimeQueue[Claim]] = defaultdict(TimeQueue)
        self._ledger, self._playouts = Ledger(), Playouts()
        self._starts: TimeQueue[Claim] = TimeQueue()
        self._listeners: set[Claim] = set()
        self._bulk: set[Claim] = set()
        self._running: list[Batch] = []
        self._now_s = self._bulk_due_s = self._step_s = 0.0
        self._workload = ""
        self._is_bulks_turn = False

    def advance(self, now_s: float) -> None:
        on_card = [batch for batch in self._running if batch.work is not Work.CHORE]
        for batch in on_card:
            batch.cost_s += (now_s - self._now_s) / len(on_card)
        self._now_s = now_s

    def costs(self, workload: str) -> Costs:
        opening, window = (self._sizes[work, workload].rate for work in (Work.OPENING, Work.WINDOW))
        return Costs(opening / _USUAL_OPENING_S, window / (WINDOW_S + WINDOW_OVERHEAD_S))

    def learn(self, work: Work, workload: str, size: float, cost_s: float) -> None:
        self._sizes[work, workload].add(size, cost_s)
        self._step_s = max(sizes.rate * sizes.best for sizes in self._sizes.values())
        if work is Work.WINDOW or not self._workload:
            self._workload = workload

    def admit(self, claim: Claim, *, refusable: bool) -> None:
        """A stream that cannot be refused waits its turn."""
        if not claim.batch:
            self._admit_listener(claim, refusable)
        elif refusable and len(self._bulk) >= self._max_batch:
            message = f"{len(self._bulk)} batch requests are queued already."
            raise BusyError(message, reason="batch", retry_after_s=RETRY_S)
        elif not self._bulk:
            self._bulk_due_s = self._now_s + BATCH_PATIENCE_S
        (self._bulk if claim.batch else self._listeners).add(claim)

    def hold_call(self, session: Hashable, *, listening_cost: float, refusable: bool) -> None:
        call = Call(began_s=self._now_s, real_time_factor=self._refresh(), listening_cost=listening_cost, held=True)
        self.calls.join(session, call, self._now_s, refusable=refusable)

    def offer(self, claim: Claim, work: Work | None) -> None:
        """Says what a stream that is not running can do now, if anything."""
        self._withdraw(claim)
        self._enter(claim)
        if work:
            # When the costs prove wrong, it is better that a listener starts late than that one is interrupted.
            due_s = self._now_s if claim.batch else claim.needed_at_s(self._now_s) - self._margin_s() * claim.playing
            due_s = max(due_s, claim.served_at_s)
            self._queues[_Kind(work, claim.outlook.workload, claim.batch)].put(claim, due_s)

    def remove(self, claim: Claim) -> None:
        self._withdraw(claim)
        self._starts.withdraw(claim)
        self._ledger.strike(claim)
        (self._bulk if claim.batch else self._listeners).remove(claim)
        self._playouts.add(claim, self.costs(self._workload).real_time_factor, self._now_s)
        if isinstance(claim.session, OwnCall):
            self.calls.end(claim.session)
        if claim.call:
            claim.call.streams -= 1
            claim.call.heard_until_s = max(claim.call.heard_until_s, self._now_s)

    def abandon(self, claim: Claim) -> None:
        """Its listener has gone, and will not hear the rest of what was sent."""
        if claim.call and claim.dry_at_s > self._now_s:
            claim.call.spoken_s -= claim.dry_at_s - self._now_s
            claim.call.heard_until_s = self._now_s
        claim.dry_at_s = min(claim.dry_at_s, self._now_s)

    def next_batch(self) -> Batch | None:
        """The most urgent stream, and those after it that need the same work, for as long as its deadline allows."""
        kind = self._next_kind()
        if kind is None:
            return None
        queue, batch = self._queues[kind], Batch(kind.work, kind.workload, [])
        earliest_s = min(each.first_s for other, each in self._queues.items() if other == kind or not other.bulk)
        time_s = min(_LONG_STEP_S, max(_SHORT_STEP_S, (earliest_s - self._now_s) / _MARGIN_STEPS))
        limit = _MOST_CHORES if kind.work is Work.CHORE else self._sizes[kind.work, kind.workload].limit(time_s)
        latest_s = max(queue.first_s, self._now_s) + AMPLE_S
        while batch.size + 0.5 < limit and (claim := queue.take(latest_s)):
            outlook = claim.outlook
            opening = (outlook.next_s * outlook.density + OPENING_OVERHEAD_S) / _USUAL_OPENING_S
            batch.size += opening if kind.work is Work.OPENING else 1
            batch.claims.append(claim)
            claim.running, claim.served_at_s = True, self._now_s
        self._running.append(batch)
        return batch

    def finish(self, batch: Batch, *, measured: bool = True) -> None:
        self._running.remove(batch)
        for claim in batch.claims:
            claim.compute_s += batch.cost_s / len(batch.claims)
        if measured and batch.work is not Work.CHORE:
            self.learn(batch.work, batch.workload, batch.size, batch.cost_s)

    def stepped(self, claim: Claim, progress: Progress) -> bool:
        """Whether the audio that it has made goes out now."""
        claim.playing &= self._now_s <= claim.dry_at_s + PLAYER_DELAY_S
        if claim.outlook.is_empty:
            claim.owed_since_s = None if progress.outlook.is_empty else self._now_s
        claim.running, claim.outlook = False, progress.outlook
        claim.held_s += progress.made_s
        return self._release(claim)

    def releases(self) -> list[Claim]:
        """The streams whose held audio goes out now, as was planned."""
        due = list(iter(lambda: self._starts.take(self._now_s), None))
        return [claim for claim in due if claim and self._release(claim)]

    def next_event_s(self) -> float:
        return self._starts.first_s

    def load(self) -> Load:
        real_time_factor = self._refresh()
        speaking = [claim for claim in self._listeners if not claim.outlook.is_empty]
        claimed = self.calls.share(self._now_s) + real_time_factor * sum(not claim.call for claim in speaking)
        return Load(
            playing=sum(claim.playing for claim in speaking),
            waiting=sum(not claim.playing for claim in speaking),
            batch=len(self._bulk),
            calls=len(self.calls),
            real_time_factor=real_time_factor,
            headroom=max(0.0, 1 - (claimed + self._playouts.share(self._now_s)) / USABLE),
        )

    def _admit_listener(self, claim: Claim, refusable: bool) -> None:
        now_s, calls, real_time_factor = self._now_s, self.calls, self._refresh()
        call = calls.find(claim.session)
        has_share = call is not None and call.streams < _REPLIES_AT_ONCE
        # Streams that wait for their readers leave the lane idle, whatever they have still to make.
        is_busy = self._running or any(self._queues.values())
        if refusable and is_busy and self._ledger and not has_share:
            wait_s = self._ledger.least_delay_s(self._demands(claim, 0.0), now_s, max(0.0, USABLE - calls.silent))
            if wait_s > self._limit_s:
                message = f"The server is too busy to start speaking within {self._limit_s:g} s."
                raise BusyError(message, reason="capacity", retry_after_s=min(wait_s - self._limit_s, RETRY_S))
        if call is None and claim.session is not None:
            call = Call(began_s=now_s, real_time_factor=real_time_factor)
            calls.join(claim.session, call, now_s, refusable=refusable)
        if call:
            call.streams += 1
            claim.call = call
        if not claim.outlook.is_empty:
            claim.owed_since_s = now_s
            self._plan(claim, USABLE)

    def _release(self, claim: Claim) -> bool:
        """A listener starts only when it can go on without a gap, and without costing another one."""
        if not (claim.playing or claim.batch or claim.outlook.is_empty or claim.held_s >= MAX_HELD_S):
            self._ledger.strike(claim)
            is_due = claim.start_at_s is None or claim.start_at_s <= self._now_s
            usable = _USABLE_AT_START if claim.start_at_s is not None and self._ledger else USABLE
            if not claim.held_s or self._ledger.least_delay_s(self._demands(claim, claim.held_s), self._now_s, usable):
                if is_due:
                    self._plan(claim, usable)
                self._enter(claim)
                return False
        if not claim.held_s:
            return False
        self._starts.withdraw(claim)
        claim.release(self._now_s)
        self._enter(claim)
        return True

    def _plan(self, claim: Claim, usable: float) -> None:
        delay_s = self._ledger.least_delay_s(self._demands(claim, claim.held_s), self._now_s, usable)
        claim.start_at_s = self._now_s + delay_s
        if delay_s:
            self._starts.put(claim, claim.start_at_s)
        self._enter(claim)

    def _enter(self, claim: Claim) -> None:
        if not claim.batch:
            self._ledger.enter(claim, self._demands(claim, claim.needed_at_s(self._now_s) - self._now_s), self._now_s)

    def _demands(self, claim: Claim, in_s: float) -> list[Demand]:
        return demands_of(claim.outlook, self.costs(claim.outlook.workload), in_s - self._margin_s(), WINDOW_S)

    def _margin_s(self) -> float:
        return min(len(self._ledger) + len(self._bulk), _MARGIN_STEPS) * self._step_s

    def _next_kind(self) -> _Kind | None:
        firsts = {kind: queue.first_s for kind, queue in self._queues.items() if queue}
        listening, bulk = (
            min((kind for kind in firsts if kind.bulk == is_bulk), key=firsts.__getitem__, default=None)
            for is_bulk in (False, True)
        )
        is_ample = listening is None or firsts[listening] >= self._now_s + AMPLE_S
        self._is_bulks_turn ^= is_ample
        if bulk and (listening is None or (is_ample and self._is_bulks_turn) or self._now_s >= self._bulk_due_s):
            if bulk.work is not Work.CHORE:
                self._bulk_due_s = self._now_s + BATCH_PATIENCE_S
            return bulk
        return listening

    def _withdraw(self, claim: Claim) -> None:
        for queue in self._queues.values():
            queue.withdraw(claim)

    def _refresh(self) -> float:
        real_time_factor = self.costs(self._workload).real_time_factor
        self.calls.refresh(self._now_s, real_time_factor, self._listeners)
        return real_time_factor
