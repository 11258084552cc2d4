"""Visits each endpoint in turn, once or on a schedule."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from firstword.capacity.client import Client
from firstword.capacity.loads import Seconds, Value
from firstword.capacity.player import Player
from firstword.capacity.probing.pings import in_ms, ping
from firstword.capacity.probing.ranking import ranked
from firstword.capacity.probing.results import Probe, Visit
from firstword.capacity.target import Target
from firstword.capacity.texts import Bank

MAX_ROUNDS = 2016
"""A week of rounds, five minutes apart."""

_WORDS = 6


class Schedule(Value):
    pings: Annotated[int, Field(ge=1, le=100)] = 15
    requests: Annotated[int, Field(ge=0, le=100)] = 5
    timeout_s: Seconds = 10
    hours: Annotated[float, Field(ge=0)] = 0
    every_s: Seconds = 600

    @property
    def rounds(self) -> int:
        return math.floor(min(MAX_ROUNDS, self.hours * 3600 / self.every_s - 1e-9)) + 1 or 1

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.rounds > MAX_ROUNDS:
            raise ValueError(f"--hours and --every ask for more than {MAX_ROUNDS:,} rounds")
        return self


class Prober:
    """Endpoints are visited one at a time, so that they do not compete for the link, and all get the same texts."""

    def __init__(self, targets: Sequence[Target], schedule: Schedule) -> None:
        self._targets, self._schedule = targets, schedule
        self._visits: list[list[Visit]] = [[] for _ in targets]
        self._started = datetime.now(UTC)

    async def measure(self, after_round: Callable[[int], None] = lambda _: None) -> None:
        schedule, began_s = self._schedule, time.monotonic()
        for number in range(schedule.rounds):
            await asyncio.sleep(began_s + number * schedule.every_s - time.monotonic())
            chance = random.Random(number)
            texts = [Bank(_WORDS).pick(chance) for _ in range(schedule.requests)]
            for target, visits in zip(self._targets, self._visits, strict=True):
                visits.append(visit := Visit(at=datetime.now(UTC)))
                if await ping(target, schedule.pings, schedule.timeout_s, visit):
                    await self._ask(target, texts, visit)
            after_round(number + 1)
            # Rounds that overran must not carry the probe past its end.
            if time.monotonic() - began_s >= schedule.hours * 3600:
                return

    def result(self, *, interrupted: bool = False) -> Probe:
        """Of all that has been measured, at any moment."""
        visits = [(target.public_url, own) for target, own in zip(self._targets, self._visits, strict=True)]
        return Probe(started=self._started, interrupted=interrupted, endpoints=ranked(visits))

    async def _ask(self, target: Target, texts: Sequence[str], visit: Visit) -> None:
        async with aclosing(Client(target, self._schedule.timeout_s)) as client:
            for turn, text in enumerate(texts):
                now = time.perf_counter()
                reply = await client.ask(text, Player(), origin=now, due_s=0, caller=0, turn=turn, session=None)
                if reply.first_sound_s is not None:
                    visit.first_sound_ms.append(in_ms(reply.first_sound_s))
                else:
                    visit.failures.append(reply.error or "It was too busy (HTTP 429).")
