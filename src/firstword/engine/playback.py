"""Follows a listener who plays audio from the moment that it arrives, and holds back what they may not have yet."""

from firstword.core.speech import Audio
from firstword.engine import pacing
from firstword.engine.outbox import Outbox


class Playback:
    def __init__(self, outbox: Outbox, now_s: float) -> None:
        self.dry_at_s = 0.0
        """When the audio that has been released will have been played."""
        self.held_s = 0.0
        self._outbox = outbox
        self._held: list[Audio] = []
        self._asked_at_s = now_s

    def hold(self, chunk: Audio) -> None:
        self._held.append(chunk)
        self.held_s += len(chunk.samples) / chunk.rate_hz

    def release(self, now_s: float) -> None:
        if self._held:
            self.dry_at_s = max(self.dry_at_s, now_s) + self.held_s
            self._outbox.put(self._held)
            self._held, self.held_s = [], 0.0

    def ask(self, now_s: float) -> None:
        """New text has come. A listener who has heard all the rest is now waiting for a first sound again."""
        if not self.is_playing(now_s):
            self._asked_at_s = now_s

    def is_playing(self, now_s: float) -> bool:
        return self._outbox.unread_s > 0 or now_s < self.dry_at_s + pacing.PLAYER_DELAY_S

    def buffered_s(self, now_s: float) -> float:
        """A reader who has fallen behind the clock still has whatever is unread."""
        return max(self.dry_at_s - now_s, self._outbox.unread_s) + self.held_s

    def deadline_s(self, now_s: float) -> float:
        unread_s = self._outbox.unread_s
        dry_at_s = max(self.dry_at_s, now_s + unread_s) if unread_s else self.dry_at_s
        return pacing.deadline_s(dry_at_s=dry_at_s, asked_at_s=self._asked_at_s, held_s=self.held_s)
