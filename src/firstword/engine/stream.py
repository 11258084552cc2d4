"""The caller's end of a speech stream."""

from collections.abc import AsyncIterator, Iterator

from firstword.core.errors import InvalidRequestError
from firstword.core.load import StreamReport
from firstword.core.speech import Audio
from firstword.engine.job import Command, Job


class Stream:
    """Implements core.speech.SpeechStream. The worker holds only the job, so dropping the stream cancels it."""

    def __init__(self, job: Job, engine: object, *, ended: bool) -> None:
        self._job = job
        self._engine = engine
        """Kept alive for as long as the stream is."""
        self._ended = ended

    def __del__(self) -> None:
        self._job.cancel()

    @property
    def rate_hz(self) -> int:
        return self._job.rate_hz

    @property
    def report(self) -> StreamReport:
        return self._job.report

    def push(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a stream takes str, not {type(text).__name__}")
        if self._ended:
            raise InvalidRequestError("text cannot be pushed to a stream that has been ended")
        if text:
            self._job.send(text)

    def flush(self) -> None:
        if not self._ended:
            self._job.send(Command.FLUSH)

    def end(self) -> None:
        if not self._ended:
            self._ended = True
            self._job.send(Command.END)

    def cancel(self) -> None:
        self._job.cancel()

    def __iter__(self) -> Iterator[Audio]:
        while (chunk := self._job.outbox.get()) is not None:
            yield chunk

    async def __aiter__(self) -> AsyncIterator[Audio]:
        while (chunk := await self._job.outbox.get_async()) is not None:
            yield chunk
