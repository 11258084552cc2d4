"""One stream's work, as the worker sees it: a series of short steps with a deadline."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto

from firstword.core.speech import Audio
from firstword.engine import pacing
from firstword.engine.lines import Line
from firstword.engine.outbox import Outbox
from firstword.engine.script import Script
from firstword.engine.track import TAIL_S, Track

_USUAL_PHONEMES = 60
"""Stands for a next phrase that has not been read yet."""
_PAUSE_NOTICE_S = 0.2
"""With no next phrase in sight, a pause is sent this long before the listener would run dry."""
_SHARE_IN_HAND = 0.6
"""Of the audio made so far, what a listener is taken to have in hand once the whole text is known."""


class Command(Enum):
    FLUSH = auto()
    END = auto()


class Job:
    """`send` and `cancel` are for any thread. The rest is the worker's alone."""

    def __init__(self, script: Script, wake: Callable[[], None], flush_after_s: float, *, ended: bool) -> None:
        self.outbox = Outbox(pacing.MAX_AHEAD_S, wake)
        self.rate_hz = script.own_voice.voice.rate_hz
        self.done = False
        self._script = script
        self._track = Track(self.rate_hz)
        self._wake = wake
        self._flush_after_s = flush_after_s

        self._inbox: deque[str | Command] = deque()
        self._flush_at_s = math.inf
        self._flushed_at_s = math.inf
        """The last value of `_flush_at_s` that was acted on. Only the sender writes that one."""
        self._ended = ended
        self._starved = False
        """The reader has no phrase to give until there is more text."""
        self._loading = False
        self._load_error: Exception | None = None

        self._costs = pacing.Costs()
        self._opening: Line | None = None
        self._held: list[Audio] = []
        self._held_s = 0.0
        self._asked_at_s = time.monotonic()
        self._dry_at_s = 0.0

    def send(self, message: str | Command) -> None:
        if not self.done:
            if isinstance(message, str):
                self._flush_at_s = time.monotonic() + self._flush_after_s
            self._inbox.append(message)
            self._wake()

    def cancel(self) -> None:
        self.done = True
        self.outbox.discard()
        self._wake()

    def fail(self, error: BaseException) -> None:
        self.done = True
        self._release()
        self.outbox.close(error)

    def ready_at_s(self) -> float:
        """When there is next something to do, unless the job is woken sooner."""
        if self.outbox.full:
            return math.inf
        if self._load_error or (not self._loading and (self._inbox or not self._starved)):
            return 0.0
        flush_at_s = self._flush_at_s if self._flush_at_s != self._flushed_at_s and not self._loading else math.inf
        return min(flush_at_s, self._dry_at_s - _PAUSE_NOTICE_S if self._track.owed_pause_s else math.inf)

    def deadline_s(self, now_s: float) -> float:
        dry_at_s = max(self._dry_at_s, now_s + self.outbox.unread_s) if self.outbox.unread_s else self._dry_at_s
        return pacing.deadline_s(dry_at_s=dry_at_s, asked_at_s=self._asked_at_s, held_s=self._held_s)

    def step(self, shared_by: int) -> None:
        """Call a model once at most, and pass on whatever audio the listener may have."""
        track, script = self._track, self._script
        if self._load_error:
            raise self._load_error
        if track.remaining_s:
            self._render(shared_by)
        elif script.lines and script.lines[0].phonemes and not track.owed_pause_s:
            self._utter(script.lines.popleft())
        if not track.remaining_s:
            self._between_phrases()

        idle = not track.remaining_s and (self._starved or self._loading)
        if self._held and (idle or self.done or self._playing_s() > 0 or self._can_start(shared_by)):
            self._release()
        if self.done:
            self.outbox.close()

    def _utter(self, line: Line) -> None:
        began_s = time.monotonic()
        self._track.begin(line, line.voice.utter(line.phonemes, line.speed))
        scale = (time.monotonic() - began_s) / pacing.usual_utter_s(len(line.phonemes))
        self._costs, self._opening = replace(self._costs, utter_scale=scale), line

    def _render(self, shared_by: int) -> None:
        costs, before_s, began_s = self._costs, self._track.remaining_s, time.monotonic()
        self._hold(self._track.speech(pacing.window_s(self._buffered_s(), costs.real_time_factor * shared_by)))
        cost_s, made_s = time.monotonic() - began_s, before_s - self._track.remaining_s
        if line := self._opening:
            whole = not self._track.remaining_s
            costs = replace(
                costs,
                opening_s=0.0 if whole else cost_s,
                opening_per_phoneme_s=cost_s / len(line.phonemes) if whole else 0.0,
            )
        self._costs = replace(costs, real_time_factor=cost_s / max(made_s, pacing.FIRST_WINDOW_S / 2))
        self._opening = None

    def _between_phrases(self) -> None:
        """Find what comes next, and give the silence that goes before it."""
        track, script = self._track, self._script
        if not script.lines and not self._loading:
            self._read()
        while script.lines and not script.lines[0].phonemes:
            track.add_pause(script.lines.popleft())
        finished = not self._loading and script.finished
        if finished:
            track.end()
        waiting = self._starved or self._loading
        # Until the next phrase is known, this may be the last, which gets no more than a short tail.
        certain = finished or bool(script.lines) or track.pause_is_explicit
        overdue = waiting and self._buffered_s() <= _PAUSE_NOTICE_S
        if track.owed_pause_s and (certain or overdue):
            self._hold(track.silence(min(track.owed_pause_s, pacing.MAX_WINDOW_S)))
        elif track.has_unread and (finished or waiting):
            self._hold(track.silence(TAIL_S))
        if finished and not track.owed_pause_s:
            self.done = True

    def _read(self) -> None:
        reader = self._script.reader
        flush_at_s = self._flush_at_s
        while self._inbox:
            message = self._inbox.popleft()
            if isinstance(message, str):
                reader.push(message)
            elif message is Command.FLUSH:
                reader.flush()
            else:
                reader.end()
                self._ended = True
        if self._starved and self._playing_s() <= 0:
            self._asked_at_s = time.monotonic()
        # A whole text is cut into the same phrases however busy the machine is, so that it always sounds the same.
        buffered_s = self._track.length_s * _SHARE_IN_HAND if self._ended else self._buffered_s()
        advanced = self._script.advance(buffered_s)
        silent = flush_at_s != self._flushed_at_s and time.monotonic() >= flush_at_s and not self._inbox
        if not advanced and silent and not self._ended and not self._script.needs_voice:
            self._flushed_at_s = flush_at_s
            reader.flush()
            advanced = self._script.advance(buffered_s)
        needs_voice = self._script.needs_voice
        self._starved = not advanced and not needs_voice and not self._ended
        if needs_voice:
            self._loading = True
            threading.Thread(target=self._load_voice, name="firstword-load", daemon=True).start()

    def _load_voice(self) -> None:
        try:
            self._script.load_voice()
            self._loading = False
        except Exception as error:  # noqa: BLE001 - raised again to the stream's reader
            self._load_error = error
        self._wake()

    def _can_start(self, shared_by: int) -> bool:
        lines = self._script.lines
        next_phonemes = len(lines[0].phonemes) if lines else 0 if self._script.finished else _USUAL_PHONEMES
        outlook = pacing.Outlook(
            remaining_s=self._track.remaining_s, pause_s=self._track.owed_pause_s, next_phonemes=next_phonemes
        )
        return pacing.can_start(self._held_s, outlook, self._costs, shared_by)

    def _playing_s(self) -> float:
        """What the listener has left to play, going by a player that starts on the first audio."""
        return max(self._dry_at_s + pacing.PLAYER_DELAY_S - time.monotonic(), self.outbox.unread_s)

    def _buffered_s(self) -> float:
        return max(0.0, self._dry_at_s - time.monotonic(), self.outbox.unread_s) + self._held_s

    def _hold(self, chunk: Audio | None) -> None:
        if chunk is not None:
            self._held.append(chunk)
            self._held_s += len(chunk.samples) / chunk.rate_hz

    def _release(self) -> None:
        self._dry_at_s = max(self._dry_at_s, time.monotonic()) + self._held_s
        self.outbox.put(self._held)
        self._held, self._held_s = [], 0.0
