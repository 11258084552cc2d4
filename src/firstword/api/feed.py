"""Feeds a stream from an iterable of text."""

import asyncio
import threading
from collections.abc import AsyncIterable, Iterable
from typing import Self

from firstword.core.speech import SpeechStream


class Feed:
    """Pushes pieces of text beside the loop that reads the audio, and raises their source's failure in that loop."""

    def __init__(self, stream: SpeechStream) -> None:
        self._stream = stream
        self._task: asyncio.Task[None] | None = None
        self._left = False
        self._error: BaseException | None = None

    def from_thread(self, pieces: Iterable[str]) -> None:
        def push_all() -> None:
            try:
                for piece in pieces:
                    if self._left:
                        return
                    self._stream.push(piece)
                self._stream.end()
            except BaseException as error:  # noqa: BLE001 - raised again in the caller's loop
                self._fail(error)

        threading.Thread(target=push_all, name="firstword-feed", daemon=True).start()

    def from_task(self, pieces: AsyncIterable[str]) -> None:
        async def push_all() -> None:
            try:
                async for piece in pieces:
                    self._stream.push(piece)
                self._stream.end()
            except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - raised again in the caller's loop
                self._fail(error)

        self._task = asyncio.create_task(push_all())

    def _fail(self, error: BaseException) -> None:
        self._error = error
        self._stream.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._left = True
        self._stream.cancel()
        if self._task:
            self._task.cancel()
        if self._error and error_type is None:
            raise self._error
