"""A whole run: a warm-up, then one trial or a search.

run = Bench(Target("http://127.0.0.1:8880"), Listeners(count=3), Plan(duration_s=60)).run()
run.trial.summary.first_sound_s.p95, run.trial.replies
"""

import asyncio
import math
import random
import statistics
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime

from firstword.capacity.callers import offer
from firstword.capacity.client import Client
from firstword.capacity.loads import Load, Plan, Search
from firstword.capacity.player import Player
from firstword.capacity.results import Run, Trial
from firstword.capacity.search import highest_pass, next_count
from firstword.capacity.target import Target
from firstword.capacity.texts import Bank, Texts
from firstword.capacity.traffic import Progress, Traffic
from firstword.core.errors import FirstwordError

_SPOKEN_CHARS_PER_S = 15
_SAMPLED_TEXTS = 32
_SPARE_REQUESTS = 1.25


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been measured by then."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


@dataclass
class Bench:
    """Good for one run."""

    target: Target
    load: Load | Search
    plan: Plan = field(default_factory=Plan)
    texts: Texts = field(default_factory=Bank)
    label: str = ""
    on_progress: Callable[[Progress], None] = lambda _: None
    """Called ten times a second, on the loop that times the replies, so it must be quick."""
    on_trial: Callable[[Trial], None] = lambda _: None
    _trials: list[Trial] = field(default_factory=list, init=False)
    _passed: dict[int, bool] = field(default_factory=dict, init=False)
    _started: datetime = field(default_factory=lambda: datetime.now(UTC), init=False)

    def run(self) -> Run:
        try:
            return asyncio.run(self.measure())
        except KeyboardInterrupt:
            if not self._trials:
                raise
            raise Interrupted(self._result(interrupted=True)) from None

    async def measure(self) -> Run:
        """As `run`, on the caller's loop: gather two to mix loads."""
        async with aclosing(Client(self.target, self.plan.timeout_s)) as client:
            reply_s = await self._warm_up(client)
            if isinstance(self.load, Search):
                await self._search(client, self.load, reply_s)
            else:
                await self._try(Traffic(client, self.texts, self.load, self.plan, stop_if_failed=False), reply_s)
        return self._result(interrupted=False)

    async def _warm_up(self, client: Client) -> float:
        """Gives the length of a usual reply. An error here is a mistake in the set-up, so it ends the run."""
        chance, chars, audio_s = random.Random(f"warm-up {self.plan.seed}"), 0, 0.0
        for turn in range(self.plan.warmup):
            text = self.texts.pick(chance)
            reply = await client.ask(
                text, Player(), origin=time.perf_counter(), due_s=0, caller=0, turn=turn, session=None
            )
            if reply.error:
                raise FirstwordError(f"The warm-up request to {self.target.public_url} failed. {reply.error}")
            if reply.outcome == "ok":
                chars, audio_s = chars + len(text), audio_s + reply.audio_s
        usual_chars = statistics.fmean(len(self.texts.pick(chance)) for _ in range(_SAMPLED_TEXTS))
        return usual_chars * (audio_s / chars if chars else 1 / _SPOKEN_CHARS_PER_S)

    async def _search(self, client: Client, search: Search, reply_s: float) -> None:
        while count := next_count(self._passed, search.start.count or 1, search.most):
            # A trial can have certainly failed only if its number of requests has a bound. This one is seldom reached.
            requests = count * math.ceil(_SPARE_REQUESTS * self.plan.duration_s / reply_s + 1)
            if self.plan.requests:
                requests = min(requests, max(self.plan.requests, 2 * count))
            plan = self.plan.model_copy(update={"requests": requests})
            load = search.start.model_copy(update={"count": count})
            await self._try(Traffic(client, self.texts, load, plan, stop_if_failed=True), reply_s)
            self._passed[count] = self._trials[-1].failure is None

    async def _try(self, traffic: Traffic, reply_s: float) -> None:
        watcher = asyncio.create_task(self._watch(traffic))
        try:
            await offer(traffic, reply_s)
        except asyncio.CancelledError:
            traffic.close()
            cut = traffic.result()
            self._trials.append(cut.model_copy(update={"failure": cut.failure or "interrupted", "ended_early": True}))
            raise
        finally:
            watcher.cancel()
        self._trials.append(traffic.result())
        self.on_trial(self._trials[-1])

    async def _watch(self, traffic: Traffic) -> None:
        while True:
            await traffic.tick()
            self.on_progress(traffic.progress)

    def _result(self, *, interrupted: bool) -> Run:
        search = self.load if isinstance(self.load, Search) else None
        return Run(
            label=self.label or self.target.public_url,
            started=self._started,
            url=self.target.public_url,
            model=self.target.model,
            voice=self.target.voice,
            audio_format=self.target.audio_format,
            extra_fields=list(self.target.extra_body),
            texts=str(self.texts),
            plan=self.plan,
            search=search,
            most=highest_pass(self._passed) if search else None,
            interrupted=interrupted,
            trials=self._trials,
        )
