"""A call on this machine: its commands, carried out."""

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from firstword.agent import sources
from firstword.agent.events import Events
from firstword.agent.faculties import Faculties
from firstword.agent.replies import Replies
from firstword.agent.reply import Source
from firstword.agent.turns import TurnTaking
from firstword.core import call
from firstword.core.conversation import CallOptions, Item, Message, ReplyOptions, new_id
from firstword.core.history import History
from firstword.core.recognition import Transcript, not_an_agent
from firstword.core.settings import Settings
from firstword.core.speech import Samples, SpeechOptions, SpeechService

_MOST_UNREAD = 1024
"""Events. A client that sends and never reads is made to wait."""


class LocalCall:
    """Implements core.call.Call. `configure` it before anything else."""

    def __init__(
        self, speech: SpeechService, faculties: Faculties | None, settings: Settings, items: Sequence[Item]
    ) -> None:
        self.history, self.session = History(items), new_id("call")
        self._speech, self._faculties, self._settings = speech, faculties, settings
        self._options = CallOptions()
        self._events = Events(self.history)
        self._replies = Replies(speech, self.session, self._events, settings.apology, self._reply_ended)
        self._language: str | None = None
        self._known_voice: SpeechOptions | None = None
        self._turns = faculties and TurnTaking(
            self._options,
            settings,
            self.history,
            self._events,
            self._replies,
            faculties,
            self._recognise,
        )

    async def send(self, command: call.Command) -> None:
        if isinstance(command, call.Hear | call.Commit | call.Respond):
            await self._events.room(_MOST_UNREAD)
        match command:
            case call.Hear():
                await self._listening().hear(command)
            case call.Commit():
                await self._listening().commit()
            case call.Clear() if self._turns:
                self._turns.clear()
            case call.Configure(options=options):
                await self.configure(options)
            case call.Insert() | call.Delete():
                self.history.apply(command)
            case call.Truncate(item_id=item_id):
                self.history.apply(command)
                self._replies.playback.stop_if_playing(item_id)
            case call.Respond():
                await self._respond(command)
            case call.Resume():
                await self._resume(command)
            case call.Cancel(reply_id=reply_id):
                self._replies.cancel(reply_id)

    def __aiter__(self) -> AsyncIterator[call.Event]:
        return aiter(self._events)

    def close(self) -> None:
        self._events.close()
        if self._turns:
            self._turns.close()
        self._replies.close()
        self._speech.end_session(self.session)

    async def configure(self, options: CallOptions) -> None:
        if self._faculties:
            self._faculties.check(options.recognition)
        options = replace(options, reply=await self._checked(options.reply))
        was_detecting, self._options = self._options.turns is not None, options
        if self._turns:
            self._turns.options = options
            if options.turns and not was_detecting:
                self._turns.clear()

    async def _respond(self, command: call.Respond) -> None:
        options = await self._checked(command.options)
        source: Source
        if command.verbatim is not None:
            source = sources.verbatim(command.verbatim)
        else:
            closing, items = self._listening().closing, self.history if command.items is None else command.items
            source = sources.answer(self._thinking().llm, items.__iter__, options, closing)
        start = call.ReplyStarted(
            reply_id=command.reply_id, item_id=new_id("item"), options=command.options, remembered=command.remembered
        )
        self._replies.start(start, source)
        if self._turns and command.remembered:
            self._turns.client_responded()

    async def _resume(self, command: call.Resume) -> None:
        options, source = await self._checked(command.options), sources.verbatim("")
        items = self.history if command.items is None else command.items
        if not (command.written or command.text):
            source = sources.answer(self._thinking().llm, items.__iter__, options, self._listening().closing)
        elif not command.written:
            message = Message(id=command.item_id, role="assistant", text=command.text, written=False)
            source = sources.remainder(self._thinking().llm, items, message, "", options)
        self._replies.start(command, source)
        self.history.apply(command)

    async def _checked(self, options: ReplyOptions) -> ReplyOptions:
        """With the operator's instructions if it has none, and its voice loaded."""
        voice = SpeechOptions(voice=options.voice, speed=options.speed)
        if options.spoken and voice != self._known_voice:
            await asyncio.to_thread(self._speech.read, "", voice)
            self._known_voice = voice
        return replace(options, instructions=options.instructions or self._settings.instructions)

    async def _recognise(self, samples: Samples) -> Transcript:
        cancelled, options = threading.Event(), replace(self._options.recognition, likely_language=self._language)
        try:
            heard = await self._thinking().recognise(samples, options, cancelled)
        finally:
            cancelled.set()
        self._language = heard.language
        return heard

    def _reply_ended(self) -> None:
        if self._turns:
            self._turns.answer()

    def _listening(self) -> TurnTaking:
        if not self._turns:
            raise not_an_agent()
        return self._turns

    def _thinking(self) -> Faculties:
        if not self._faculties:
            raise not_an_agent()
        return self._faculties
