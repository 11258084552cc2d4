"""A call's other end while no backend is left: all that it can say is the notice."""

import time
from collections.abc import Callable

from firstword.core import call
from firstword.core.call import Event
from firstword.core.conversation import ReplyOptions, new_id
from firstword.core.recognition import HEARING_RATE_HZ
from firstword.core.speech import Samples
from firstword.edge.notices import PAUSE_BETWEEN_S, Notices
from firstword.edge.replies import Reply

_SPEECH_LEVEL, _LEAST_SPEECH_S, _PAUSE_S = 0.02, 0.15, 0.6
"""The edge has no voice detector, so a loud stretch and then a quiet one is taken for a turn."""


class StandIn:
    def __init__(self, notices: Notices, emit: Callable[[Event], None]) -> None:
        self._notices, self._emit = notices, emit
        self._has_spoken = False
        self._free_at_s = self._loud_s = self._quiet_s = 0.0

    def take_over(self, reply: Reply) -> None:
        """End a reply with the notice."""
        reply_id, options = reply.start.reply_id, reply.start.options
        if not reply.pieces:
            self._emit(call.ReplyText(reply_id=reply_id, text=self._notices.text))
        if not reply.written:
            self._emit(call.ReplyWritten(reply_id=reply_id))
        notice = self._notices.find(options.voice)
        # A client that asks sentence by sentence would otherwise play it for each.
        if notice and options.spoken and (reply.start.remembered or time.monotonic() >= self._free_at_s):
            self._emit(
                call.ReplyAudio(reply_id=reply_id, audio=reply.splice.replace_rest(notice.samples, notice.rate_hz, 0))
            )
            self._notices.played += 1
            self._free_at_s = time.monotonic() + notice.length_s + PAUSE_BETWEEN_S
        self._has_spoken = True
        self._emit(
            call.ReplyEnded(reply_id=reply_id, status="failed", reason="unavailable", message=self._notices.text)
        )

    def respond(self, reply_id: str, options: ReplyOptions, *, remembered: bool = True) -> None:
        start = call.ReplyStarted(reply_id=reply_id, item_id=new_id("item"), options=options, remembered=remembered)
        self._emit(start)
        self.take_over(Reply(start=start, asked=None))

    def greet(self, options: ReplyOptions) -> None:
        if not self._has_spoken:
            self.respond(new_id("resp"), options)

    def hear(self, samples: Samples, options: ReplyOptions) -> None:
        self.greet(options)
        length_s = len(samples) / HEARING_RATE_HZ
        if length_s and samples.std() > _SPEECH_LEVEL:
            self._loud_s, self._quiet_s = self._loud_s + length_s, 0.0
            return
        self._quiet_s += length_s
        if self._quiet_s >= _PAUSE_S and time.monotonic() >= self._free_at_s:
            if self._loud_s >= _LEAST_SPEECH_S:
                self.respond(new_id("resp"), options)
            self._loud_s = 0.0
