"""The two speakers, sync and async."""

import asyncio
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from firstword.api.feed import Feed
from firstword.api.speech import Speech, joined
from firstword.core.errors import FirstwordError, InvalidRequestError
from firstword.core.settings import Settings
from firstword.core.speech import SpeechOptions, SpeechStream, VoiceInfo

if TYPE_CHECKING:
    from firstword.engine.engine import Engine


class Speaker:
    """Speaks text. Takes the server's settings by keyword, loads models on first use, and can serve many threads."""

    def __init__(self, **settings: Any) -> None:
        self._host = _Host(settings)

    def speak(
        self,
        text: str,
        *,
        voice: str | None = None,
        speed: float = 1.0,
        language: str | None = None,
        normalize: bool = True,
    ) -> Speech:
        """The whole text as one piece of audio."""
        return joined(list(self.stream(text, voice=voice, speed=speed, language=language, normalize=normalize)))

    def stream(
        self,
        text: str | Iterable[str],
        *,
        voice: str | None = None,
        speed: float = 1.0,
        language: str | None = None,
        normalize: bool = True,
    ) -> Generator[Speech, None, None]:
        """Audio as it is made, from a whole text or from pieces as they arrive. Leaving the loop stops the work."""
        stream = self._host.start(text, SpeechOptions(voice=voice, speed=speed, language=language, normalize=normalize))
        with Feed(stream) as feed:
            if not isinstance(text, str):
                feed.from_thread(text)
            for chunk in stream:
                yield Speech(**vars(chunk))

    def voices(self) -> list[VoiceInfo]:
        return self._host.engine().voices()

    def warm(self) -> None:
        """Load the default and warm voices now, so that the first call is as quick as the rest."""
        self._host.engine().warm()

    def close(self) -> None:
        """Free the models. Optional: dropping the speaker, or leaving the program, does the same."""
        self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSpeaker:
    """As Speaker, for asyncio. Nothing that it does blocks the event loop."""

    def __init__(self, **settings: Any) -> None:
        self._host = _Host(settings)

    async def speak(
        self,
        text: str,
        *,
        voice: str | None = None,
        speed: float = 1.0,
        language: str | None = None,
        normalize: bool = True,
    ) -> Speech:
        """The whole text as one piece of audio."""
        stream = self.stream(text, voice=voice, speed=speed, language=language, normalize=normalize)
        return await asyncio.to_thread(joined, [chunk async for chunk in stream])

    async def stream(
        self,
        text: str | Iterable[str] | AsyncIterable[str],
        *,
        voice: str | None = None,
        speed: float = 1.0,
        language: str | None = None,
        normalize: bool = True,
    ) -> AsyncGenerator[Speech, None]:
        """Audio as it is made, from a whole text or from pieces as they arrive. Leaving the loop stops the work."""
        options = SpeechOptions(voice=voice, speed=speed, language=language, normalize=normalize)
        stream = await asyncio.to_thread(self._host.start, text, options)
        with Feed(stream) as feed:
            if isinstance(text, AsyncIterable):
                feed.from_task(text)
            elif not isinstance(text, str):
                feed.from_thread(text)
            async for chunk in stream:
                yield Speech(**vars(chunk))

    async def voices(self) -> list[VoiceInfo]:
        return await asyncio.to_thread(lambda: self._host.engine().voices())

    async def warm(self) -> None:
        """Load the default and warm voices now, so that the first call is as quick as the rest."""
        await asyncio.to_thread(lambda: self._host.engine().warm())

    async def close(self) -> None:
        """Free the models. Optional: dropping the speaker, or leaving the program, does the same."""
        await asyncio.to_thread(self._host.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _Host:
    """Makes the engine on first use, since even importing it is too slow for an event loop."""

    def __init__(self, settings: dict[str, Any]) -> None:
        try:
            self._settings = Settings(**settings)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
            raise InvalidRequestError(f"bad setting {name}: {reason}", param=name) from None
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._closed = False

    def engine(self) -> "Engine":
        from firstword.engine.engine import Engine

        with self._lock:
            if self._closed:
                raise FirstwordError("the speaker has been closed")
            self._engine = self._engine or Engine(self._settings)
            return self._engine

    def start(self, text: object, options: SpeechOptions) -> SpeechStream:
        return self.engine().speak(text, options) if isinstance(text, str) else self.engine().open(options)

    def close(self) -> None:
        with self._lock:
            engine, self._engine, self._closed = self._engine, None, True
        if engine:
            engine.close()
