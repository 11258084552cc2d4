"""The one thread that runs models. A step uses all the cores, so steps take turns."""

import atexit
import logging
import math
import queue
import threading
import time

from firstword.core.errors import FirstwordError
from firstword.engine import pacing
from firstword.engine.job import Job

log = logging.getLogger(__name__)


class Worker:
    def __init__(self) -> None:
        # A SimpleQueue, because its `put` is safe in a finaliser, which is how a dropped stream is cancelled.
        self._news: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._jobs: list[Job] = []
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="firstword-worker", daemon=True)
        self._thread.start()
        # A thread that is inside native code when the interpreter shuts down can abort the process.
        atexit.register(self.close)

    def add(self, job: Job) -> None:
        self._news.put(job)
        if self._stopping:
            job.outbox.close(_closed())

    def wake(self) -> None:
        self._news.put(None)

    def stop(self) -> None:
        """Streams that have not finished fail."""
        self._stopping = True
        self.wake()

    def close(self) -> None:
        """Stop, and wait for the step under way."""
        self.stop()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            self._collect(self._turn())
        self._collect(0.0)
        while self._jobs:
            self._jobs.pop().fail(_closed())
        atexit.unregister(self.close)

    def _turn(self) -> float:
        """Step the most urgent job, and say how long the worker may then sleep."""
        now_s = time.monotonic()
        self._jobs = [job for job in self._jobs if not job.done]
        ready_at_s = [job.ready_at_s() for job in self._jobs]
        ready = [job for job, at_s in zip(self._jobs, ready_at_s, strict=True) if at_s <= now_s]
        if not ready:
            return min(ready_at_s, default=math.inf) - now_s
        deadlines_s = [job.playback.deadline_s(now_s) for job in ready]
        job = ready[pacing.most_urgent(deadlines_s)]
        try:
            job.step(pacing.sharers(deadlines_s, now_s))
        except Exception as error:
            if not isinstance(error, FirstwordError):
                log.exception("A speech stream failed")
            job.fail(error)
        return 0.0

    def _collect(self, wait_s: float) -> None:
        """Take in new jobs, waiting up to `wait_s` for any news."""
        try:
            news = self._news.get(timeout=None if math.isinf(wait_s) else wait_s)
            while True:
                if news is not None:
                    self._jobs.append(news)
                news = self._news.get_nowait()
        except queue.Empty:
            return


def _closed() -> FirstwordError:
    return FirstwordError("the engine was closed before the stream finished")
