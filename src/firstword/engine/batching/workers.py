"""The threads that feed a card, doing what the policy says."""

import atexit
import contextlib
import logging
import math
import queue
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, cast

from firstword.core.load import Load
from firstword.engine.batching.policy import IN_FLIGHT, Batch, Policy, Work
from firstword.engine.batching.queues import TimeQueue
from firstword.engine.job import Job
from firstword.engine.scheduling.claim import Claim, Progress
from firstword.engine.scheduling.costs import MAX_WINDOW_S
from firstword.engine.scheduling.demand import Outlook
from firstword.models.device import no_memory
from firstword.models.kokoro.batched.phrase import BatchedUtterance, Phrase
from firstword.models.loaded import LoadedVoice

if TYPE_CHECKING:
    from firstword.models.kokoro.batched.runner import Runner
    from firstword.models.kokoro.model import KokoroVoice

log = logging.getLogger(__name__)

_REVIEW_S = 4.0
"""A stream that waits for its reader has its deadline put off this often."""
_HOST_ALLOWANCE = 1.5
"""What a graph is taken to cost, for the time that it takes alone, until such a batch has been served."""


class BatchWorkers:
    """Has the methods of `engine.workers.Workers` that a lane needs."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._lock = threading.Lock()
        # SimpleQueues, because their `put` is safe in a finaliser, which is how a dropped stream is cancelled.
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._news: queue.SimpleQueue[Claim] = queue.SimpleQueue()
        self._jobs: dict[Claim, Job] = {}
        self._reviews: TimeQueue[Claim] = TimeQueue()
        self._stopping = self._primed = False
        self._aside = ThreadPoolExecutor(thread_name_prefix="firstword-aside")
        """For a phrase whose tag names a voice of another lane. It must not hold up the card."""
        self._threads = [
            threading.Thread(target=self._run, name="firstword-card", daemon=True) for _ in range(IN_FLIGHT)
        ]
        for thread in self._threads:
            thread.start()
        # A thread that is inside native code when the interpreter shuts down can abort the process.
        atexit.register(self.close)

    def add(self, job: Job, *, refusable: bool) -> None:
        if refusable and _runner(job.voice).store.crowded:
            raise no_memory()
        job.cores[0] = 1
        job.wake_with(partial(self._tell, job.claim))
        with self._scheduling() as now_s:
            if self._stopping:
                job.interrupt()
                job.close(now_s)
                return
            if not self._primed:
                self._prime(job.voice)
            self._policy.admit(job.claim, refusable=refusable)
            self._jobs[job.claim] = job
        self._tell(job.claim)

    def hold_call(self, session: Hashable, *, listening_cost: float, refusable: bool) -> None:
        with self._scheduling():
            self._policy.hold_call(session, listening_cost=listening_cost, refusable=refusable)

    def end_call(self, session: Hashable) -> None:
        with self._lock:
            self._policy.calls.end(session)

    def load(self) -> Load:
        with self._scheduling() as now_s:
            self._read_news(now_s)
            return self._policy.load()

    def wake(self) -> None:
        self._bell.put(None)

    def stop(self) -> None:
        """Streams that have not finished fail."""
        self._stopping = True
        self.wake()

    def close(self) -> None:
        """Stop, and wait for the steps under way."""
        self.stop()
        for thread in self._threads:
            thread.join()
        self._aside.shutdown()
        atexit.unregister(self.close)

    def _prime(self, voice: LoadedVoice) -> None:
        """Judged by its warm-up alone, a batch of one, a card would refuse most of its first crowd."""
        if cast("KokoroVoice", voice.voice).predicted:
            self._primed = True
            for work, costs_s in zip((Work.OPENING, Work.WINDOW), _runner(voice).batch_costs_s(), strict=True):
                for size, cost_s in costs_s.items():
                    self._policy.learn(work, voice.model_name, size, _HOST_ALLOWANCE * cost_s)

    def _tell(self, claim: Claim) -> None:
        self._news.put(claim)
        self.wake()

    @contextlib.contextmanager
    def _scheduling(self) -> Iterator[float]:
        with self._lock:
            self._policy.advance(now_s := time.monotonic())
            yield now_s

    def _run(self) -> None:
        while not self._stopping:
            with self._scheduling() as now_s:
                self._read_news(now_s)
                batch = self._policy.next_batch()
                jobs = [self._jobs[claim] for claim in batch.claims] if batch else []
                wait_s = min(self._reviews.first_s, self._policy.next_event_s()) - now_s
                # The other thread may have a batch to take, and must keep the time meanwhile.
                needs_company = len(self._jobs) > len(jobs)
            if batch:
                if needs_company:
                    self.wake()
                self._serve(batch, jobs, now_s)
                jobs.clear()
                continue
            with contextlib.suppress(queue.Empty):
                self._bell.get(timeout=None if math.isinf(wait_s) else max(0.0, wait_s))
                while True:
                    self._bell.get_nowait()
        with self._scheduling() as now_s:
            for claim in list(self._jobs):
                self._review(claim, now_s)
        self.wake()

    def _serve(self, batch: Batch, jobs: list[Job], began_s: float) -> None:
        phrases: dict[Job, tuple[Phrase, Runner]] = {}
        try:
            if batch.work is not Work.CHORE:
                phrases = _use_card(jobs, batch.work)
        except Exception as error:
            log.exception("A batch of speech failed")
            # The readers keep the error, and its frames would keep the batch's memory on the card.
            traceback.clear_frames(error.__traceback__)
            for job in jobs:
                job.fail(error)
        for job in jobs:
            opened = partial(BatchedUtterance, *phrases[job]) if job in phrases else None
            progress = Progress(outlook=Outlook()) if job.done else job.step(MAX_WINDOW_S, opened, began_s)
            with self._scheduling() as now_s:
                # Before the last stream goes on, so that a lone one is planned with its own costs.
                if job is jobs[-1]:
                    self._policy.finish(batch, measured=any(not phrase.error for phrase, _ in phrases.values()))
                self._end_step(job, progress, now_s)

    def _step_aside(self, job: Job) -> None:
        progress = job.step(MAX_WINDOW_S)
        with self._scheduling() as now_s:
            self._end_step(job, progress, now_s)
        self.wake()

    def _end_step(self, job: Job, progress: Progress, now_s: float) -> None:
        job.end_step()
        _allow_for_reader(job, now_s)
        if self._policy.stepped(job.claim, progress):
            job.release(now_s)
        self._review(job.claim, now_s)

    def _read_news(self, now_s: float) -> None:
        # Not until it is empty: senders who never stop must not keep the thread here.
        for claim in {self._news.get(): None for _ in range(self._news.qsize())}:
            self._review(claim, now_s)
        for claim in list(iter(partial(self._reviews.take, now_s), None)):
            self._review(claim, now_s)
        for claim in self._policy.releases():
            self._jobs[claim].release(now_s)

    def _review(self, claim: Claim, now_s: float) -> None:
        """Closes a job that is done, or tells the policy what it can do next."""
        if (job := self._jobs.get(claim)) is None or claim.running:
            return
        self._reviews.withdraw(claim)
        if self._stopping:
            job.interrupt()
        if job.done:
            if job.cancelled:
                self._policy.abandon(claim)
            self._policy.remove(claim)
            self._jobs.pop(claim).close(now_s)
            return
        _allow_for_reader(job, now_s)
        if (ready_at_s := job.ready_at_s()) > now_s:
            self._policy.offer(claim, None)
            self._reviews.put(claim, min(ready_at_s, now_s + _REVIEW_S))
        elif work := _work_of(job):
            self._policy.offer(claim, work)
        else:
            self._policy.offer(claim, None)
            claim.running = True
            self._aside.submit(self._step_aside, job)


def _allow_for_reader(job: Job, now_s: float) -> None:
    """A listener cannot run dry before it has played what it has yet to read."""
    if job.claim.playing and (unread_s := job.outbox.unread_s):
        job.claim.dry_at_s = max(job.claim.dry_at_s, now_s + unread_s)


def _work_of(job: Job) -> Work | None:
    """None is the work of another lane's model."""
    if job.speaking is None:
        return Work.CHORE
    line, utterance = job.speaking
    if isinstance(utterance, BatchedUtterance):
        return Work.CHORE if utterance.in_hand_s else Work.WINDOW
    return Work.OPENING if line.voice.lane == "gpu" else None


def _use_card(jobs: list[Job], work: Work) -> "dict[Job, tuple[Phrase, Runner]]":
    phrases = {}
    # There is one runner, unless the model was unloaded and loaded again under a stream.
    by_runner: defaultdict[Runner, list[Phrase]] = defaultdict(list)
    for job in jobs:
        if job.speaking and not job.done:
            line, utterance = job.speaking
            voice = cast("KokoroVoice", line.voice.voice)
            phrase = (
                utterance.phrase if isinstance(utterance, BatchedUtterance) else voice.phrase(line.phonemes, line.speed)
            )
            phrases[job] = phrase, _runner(line.voice)
            by_runner[_runner(line.voice)].append(phrase)
    for runner, own in by_runner.items():
        (runner.open if work is Work.OPENING else runner.extend)(own)
    return phrases


def _runner(voice: LoadedVoice) -> "Runner":
    return cast("Runner", cast("KokoroVoice", voice.voice).graph)
