"""One stream's work, as the worker sees it: a series of short steps with a deadline."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from enum import Enum, auto

from firstword.engine import pacing
from firstword.engine.lines import Line
from firstword.engine.meter import History, Meter
from firstword.engine.outbox import Outbox
from firstword.engine.playback import Playback
from firstword.engine.script import Script
from firstword.engine.track import TAIL_S, Track

_USUAL_PHONEMES = 60
"""Stands for a next phrase that has not been read yet."""
_PAUSE_NOTICE_S = 0.2
"""With no next phrase in sight, a pause is sent this long before the listener would run dry."""
_SHARE_IN_HAND = 0.6
"""Of the audio made so far, what a listener is taken to have in hand when the whole text is known."""


class Command(Enum):
    FLUSH = auto()
    END = auto()


class Job:
    """`send` and `cancel` are for any thread. The rest is the worker's alone."""

    def __init__(
        self, script: Script, history: History, wake: Callable[[], None], *, flush_after_s: float, ended: bool
    ) -> None:
        self.outbox = Outbox(pacing.MAX_AHEAD_S, wake)
        self.playback = Playback(self.outbox, time.monotonic())
        self.rate_hz = script.own_voice.voice.rate_hz
        self.done = False
        self._script = script
        self._track = Track(self.rate_hz)
        self._meter = Meter(history)
        self._wake = wake
        self._flush_after_s = flush_after_s
        self._inbox: deque[tuple[str | Command, float]] = deque()
        self._flush_at_s = math.inf
        self._ended = ended
        self._has_waited = False
        """The text has run out at some point since speech began."""
        self._waiting = False
        """For more text or, while `_loading` is set, for a tagged voice."""
        self._loading: Future[None] | None = None

    def send(self, message: str | Command) -> None:
        if not self.done:
            self._inbox.append((message, time.monotonic()))
            self._wake()

    def cancel(self) -> None:
        self.done = True
        self.outbox.discard()
        self._wake()

    def fail(self, error: BaseException) -> None:
        self.done = True
        self.playback.release(time.monotonic())
        self.outbox.close(error)

    def ready_at_s(self) -> float:
        """When there is next something to do, unless the job is woken sooner."""
        if self.outbox.full:
            return math.inf
        if not self._waiting or (self._loading.done() if self._loading else self._inbox):
            return 0.0
        pause_at_s = self.playback.dry_at_s - _PAUSE_NOTICE_S if self._track.owed_pause_s else math.inf
        return pause_at_s if self._loading else min(pause_at_s, self._flush_at_s)

    def step(self, shared_by: int) -> None:
        """Call a model once at most, and pass on whatever audio the listener may have."""
        track, lines, playback = self._track, self._script.lines, self.playback
        if self._loading and self._loading.done():
            self._loading.result()
            self._loading, self._waiting = None, False
        if track.remaining_s:
            self._render(shared_by)
        elif lines and lines[0].phonemes and not track.owed_pause_s:
            self._utter(lines.popleft())
        if not track.remaining_s:
            self._between_phrases()

        now_s = time.monotonic()
        if self.done or self._waiting or playback.is_playing(now_s) or self._can_start(shared_by):
            playback.release(now_s)
        if self.done:
            self.outbox.close()

    def _utter(self, line: Line) -> None:
        began_s = time.monotonic()
        self._track.begin(line, line.voice.voice.utter(line.phonemes, line.speed))
        self._meter.uttered(line.voice.model_name, len(line.phonemes), time.monotonic() - began_s)

    def _render(self, shared_by: int) -> None:
        track, playback = self._track, self.playback
        before_s, began_s = track.remaining_s, time.monotonic()
        window_s = pacing.window_s(
            playback.buffered_s(began_s), self._meter.costs, shared_by, playing=playback.is_playing(began_s)
        )
        if chunk := track.speech(window_s):
            playback.hold(chunk)
        self._meter.stepped(
            window_s=window_s,
            made_s=before_s - track.remaining_s,
            cost_s=time.monotonic() - began_s,
            finished=not track.remaining_s,
        )

    def _between_phrases(self) -> None:
        """Find what comes next, and give the silence that goes before it."""
        track, script = self._track, self._script
        if not script.lines and not self._loading:
            self._read()
        while script.lines and not script.lines[0].phonemes:
            track.add_pause(script.lines.popleft())
        if script.finished:
            track.end()
        # Until the next phrase is known, this may be the last, which gets no more than a short tail.
        certain = script.finished or script.lines or track.pause_is_explicit
        overdue = self._waiting and time.monotonic() >= self.playback.dry_at_s - _PAUSE_NOTICE_S
        if track.owed_pause_s and (certain or (overdue and not self.playback.held_s)):
            self.playback.hold(track.silence(min(track.owed_pause_s, pacing.MAX_WINDOW_S)))
        elif track.has_unread and (script.finished or self._waiting):
            self.playback.hold(track.silence(TAIL_S))
        if script.finished and not track.owed_pause_s:
            self.done = True

    def _read(self) -> None:
        script, now_s = self._script, time.monotonic()
        if self._waiting:
            self._has_waited |= self._track.length_s > 0
            self._meter.start_afresh()
            self.playback.ask(now_s)
        self._empty_inbox()
        # A whole text is cut into the same phrases however busy the machine is, so that it always sounds the same.
        whole = self._ended and not self._has_waited
        buffered_s = self._track.length_s * _SHARE_IN_HAND if whole else self.playback.buffered_s(now_s)
        advanced = script.advance(buffered_s)
        if not (advanced or script.needs_voice or self._inbox) and now_s >= self._flush_at_s:
            self._flush_at_s = math.inf
            script.reader.flush()
            advanced = script.advance(buffered_s)
        self._waiting = not advanced and not script.finished
        if script.needs_voice:
            self._loading = Future()
            threading.Thread(target=self._load_voice, args=[self._loading], name="firstword-load", daemon=True).start()

    def _empty_inbox(self) -> None:
        reader = self._script.reader
        # Not `while`: a sender who never stops must not keep the worker here.
        for _ in range(len(self._inbox)):
            message, sent_at_s = self._inbox.popleft()
            self._flush_at_s = math.inf
            if isinstance(message, str):
                reader.push(message)
                self._flush_at_s = sent_at_s + self._flush_after_s
            elif message is Command.FLUSH:
                reader.flush()
            else:
                reader.end()
                self._ended = True

    def _load_voice(self, loading: Future[None]) -> None:
        """On a thread of its own, so that a download holds up no other stream."""
        try:
            self._script.load_voice()
        except Exception as error:  # noqa: BLE001 - raised again to the stream's reader
            loading.set_exception(error)
        else:
            loading.set_result(None)
        self._wake()

    def _can_start(self, shared_by: int) -> bool:
        script, track = self._script, self._track
        unseen = 0 if script.finished else _USUAL_PHONEMES
        outlook = pacing.Outlook(
            remaining_s=track.remaining_s,
            pause_s=track.owed_pause_s,
            next_phonemes=len(script.lines[0].phonemes) if script.lines else unseen,
        )
        return pacing.can_start(self.playback.held_s, outlook, self._meter.costs, shared_by)
