"""`stream-input`: one context, which ends with the socket."""

from contextlib import aclosing

from firstword.protocols.elevenlabs.context import Context
from firstword.protocols.elevenlabs.conversation import Conversation
from firstword.protocols.elevenlabs.fields import Message


class SingleConversation(Conversation):
    async def _take(self, message: Message) -> None:
        if self._ending:
            return
        context = next(iter(self._contexts), None)
        context = context or await self._open("", self._visit, message.voice_settings, refusable=True)
        self._push(context, message)
        if message.text == "":
            self._ending = True
            context.flush()
            context.close()

    async def _speak(self, context: Context) -> None:
        async with aclosing(context.messages()) as messages:
            async for fields, audio_s in messages:
                self._visit.sending(audio_s)
                await self._send(fields)
        if not self._expired:
            await self._send({"audio": None, "isFinal": True})
            self._visit.conclude("ok")
