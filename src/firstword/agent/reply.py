"""One reply: text from its source, spoken from the first clause."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass, replace

from firstword.agent.events import Events
from firstword.agent.llm.model import Finish, LlmError
from firstword.agent.timing import TurnTiming
from firstword.core import call
from firstword.core.budget import Budget
from firstword.core.conversation import ReplyOptions, ToolCall
from firstword.core.errors import BusyError, FirstwordError, InvalidRequestError
from firstword.core.speech import SpeechOptions, SpeechStream

log = logging.getLogger(__name__)

Source = AsyncGenerator[str | ToolCall | Finish]
OpenSpeech = Callable[[SpeechOptions], SpeechStream]

_MARKUP = re.compile(r"<[^\s<>][^<>]*>|\[(?:pause|rate|voice):[^\]]*\]|\(/[^/()]*/\)|<(?!\s)|\[", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """What a reply needs of its call."""

    open_speech: OpenSpeech
    events: Events
    apology: str
    on_output: Callable[["Reply", float], None]
    """With the length of each piece of audio that goes out, or 0 for the text of a reply that is not spoken."""
    on_end: Callable[["Reply"], None]


class Reply:
    """It works from the moment it is made, but nothing leaves it before `release`, so it can be made on a guess."""

    def __init__(
        self,
        stage: Stage,
        start: call.ReplyStarted | call.Resume,
        source: Source,
        floor: AbstractAsyncContextManager[object],
    ) -> None:
        self.id, self.item_id, self.remembered = start.reply_id, start.item_id, start.remembered
        self.options: ReplyOptions = start.options
        self.sent_s = start.at_s if isinstance(start, call.Resume) else 0.0
        self.has_output = False
        self._stage, self._start = stage, start
        self._text = ""
        self._spoken_chars = start.from_char if isinstance(start, call.Resume) else 0
        self._held: list[call.Event] = [] if isinstance(start, call.Resume) else [start]
        self._released, self._has_stream, self._written = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._stream: SpeechStream | None = None
        self._tool_calls: list[ToolCall] = []
        self._ending = call.ReplyEnded(reply_id=self.id, status="completed")
        self._is_over = False
        self._asked_s = time.monotonic()
        self._token_s: float | None = None
        self._task = asyncio.create_task(self._run(source, floor))

    def release(self) -> None:
        self._released.set()
        for event in self._held:
            self._stage.events.put(event)
        self._held = []

    def cancel(self, reason: str | None = None) -> None:
        self._task.cancel()
        self._stage.events.drop_audio(self.id)
        self._end(replace(self._ending, status="cancelled", reason=reason, message=None))

    def budget(self, timing: TurnTiming) -> Budget:
        now_s = time.monotonic()
        token_s = self._token_s or now_s
        made_s = token_s + (self._stream.report.first_sound_s or 0.0) if self._stream else token_s
        asked_s = min(max(self._asked_s, timing.recognised_s), token_s)
        return timing.budget(asked_s=asked_s, token_s=token_s, made_s=made_s, sent_s=now_s)

    async def _run(self, source: Source, floor: AbstractAsyncContextManager[object]) -> None:
        try:
            async with floor, aclosing(source), asyncio.TaskGroup() as group:
                group.create_task(self._speak())
                await self._write(source)
        except* Exception as failures:  # noqa: BLE001 - the task's boundary: the client is told, and the call goes on.
            self._fail(failures.exceptions[0])
        await self._released.wait()
        if self._tool_calls and self._ending.status == "completed":
            self._emit(call.ReplyWritten(reply_id=self.id))
            for item in self._tool_calls:
                self._emit(call.ToolCalled(reply_id=self.id, item=item))
        self._end(self._ending)

    async def _write(self, source: Source) -> None:
        if isinstance(self._start, call.Resume) and self._start.text:
            await self._voice(self._start.text)
        try:
            async for part in source:
                if isinstance(part, str):
                    await self._say(part)
                elif isinstance(part, ToolCall):
                    self._tool_calls.append(part)
                else:
                    self._finish(part)
        except LlmError as error:
            log.warning("The LLM failed, so a caller hears the apology: %s", error)
            self._fail(error)
            self._tool_calls.clear()
            if self._stream:
                self._stream.flush()
            await self._say(f" {self._stage.apology}" if self._token_s else self._stage.apology)
        # With a tool call still to send, a reply that is cut off now has to be asked for again.
        if not self._tool_calls:
            self._emit(call.ReplyWritten(reply_id=self.id))
        if self._stream:
            self._stream.end()
        self._has_stream.set()
        self._written.set()

    async def _say(self, text: str) -> None:
        if not text:
            return
        self._token_s = self._token_s or time.monotonic()
        self._emit(call.ReplyText(reply_id=self.id, text=text))
        await self._voice(text)
        if not self.options.spoken:
            await self._released.wait()
            self._output(0.0)
        await self._stage.events.room(most=256)

    async def _voice(self, text: str) -> None:
        if not self.options.spoken:
            return
        if self._stream is None:
            self._stream = await self._open()
            self._has_stream.set()
        self._text += text
        self._stream.push(text)

    async def _open(self) -> SpeechStream:
        options = SpeechOptions(voice=self.options.voice, speed=self.options.speed, from_char=self._spoken_chars)
        return await asyncio.to_thread(self._stage.open_speech, options)

    async def _speak(self) -> None:
        await self._has_stream.wait()
        await self._released.wait()
        if self._stream is None:
            return
        try:
            await self._play(self._stream)
        except InvalidRequestError:
            if not self.remembered:
                raise
            # Nobody can be asked to mend an LLM's markup, so the rest is said without. Spaces keep the words' places.
            await self._written.wait()
            self._stream = await self._open()
            self._stream.push(_MARKUP.sub(lambda tag: " " * len(tag[0]), self._text))
            self._stream.end()
            await self._play(self._stream)

    async def _play(self, stream: SpeechStream) -> None:
        at_s = self.sent_s
        async for audio in stream:
            words = tuple(replace(word, start_s=word.start_s + at_s, end_s=word.end_s + at_s) for word in audio.words)
            self._spoken_chars = words[-1].end if words else self._spoken_chars
            self.sent_s += audio.length_s
            self._emit(call.ReplyAudio(reply_id=self.id, audio=replace(audio, words=words)))
            self._output(audio.length_s)
            await self._stage.events.room()

    def _output(self, length_s: float) -> None:
        # A cancellation reaches the speaking task a moment after the reply has ended.
        if not self._is_over:
            self._stage.on_output(self, length_s)
            self.has_output = True

    def _finish(self, finish: Finish) -> None:
        self._ending = replace(self._ending, input_tokens=finish.input_tokens, output_tokens=finish.output_tokens)
        if finish.cut_short:
            self._ending = replace(self._ending, status="incomplete", reason="max_output_tokens")

    def _fail(self, error: Exception) -> None:
        match error:
            case LlmError():
                # Its message can name the LLM's address, which is not the caller's business.
                reason, message = f"llm_{error.reason}", "The language model failed. The server's log has the cause."
            case BusyError():
                reason, message = error.reason, str(error)
            case FirstwordError():
                reason, message = "invalid" if isinstance(error, InvalidRequestError) else "speech", str(error)
            case _:
                log.error("A reply failed", exc_info=error)
                reason, message = "server_error", "The server failed. Its log has the cause."
        self._ending = replace(self._ending, status="failed", reason=reason, message=message)

    def _emit(self, event: call.Event) -> None:
        if self._is_over:
            return
        if self._released.is_set():
            self._stage.events.put(event)
        else:
            self._held.append(event)

    def _end(self, ending: call.ReplyEnded) -> None:
        if self._stream:
            self._stream.cancel()
            ending = replace(ending, report=self._stream.report)
        if not self._is_over:
            self._emit(ending)
            self._is_over = True
            self._stage.on_end(self)
