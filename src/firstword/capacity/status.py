"""Live progress, for a person who is watching a run."""

import os
import sys

from firstword.capacity.figures import verdict
from firstword.capacity.results import Trial
from firstword.capacity.traffic import Progress


class Status:
    """On standard error: one line redrawn twice a second on a terminal, or a line every five seconds in a log."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s, self._live, self._shown_s = limit_s, sys.stderr.isatty(), 0.0

    def show_progress(self, now: Progress) -> None:
        if now.elapsed_s - self._shown_s < (0.5 if self._live else 5):
            return
        self._shown_s = now.elapsed_s
        line = (
            f"{now.elapsed_s:.0f}/{now.duration_s:g} s: {now.completed} done, {now.in_flight} open, {now.late} late,"
            f" {now.with_gaps} with gaps, {now.refused} refused, {now.errors} errors; {now.load}"
        )
        if self._live:
            # A line that wrapped could not be redrawn. The cursor goes back so that later text starts cleanly.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"{line[: width - 1]}\x1b[K", end="\r", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def show_trial(self, trial: Trial) -> None:
        self._shown_s = 0.0
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
        if trial.load.kind in ("listeners", "calls"):
            print(f"{trial.load} {verdict(trial, self._limit_s)}", file=sys.stderr, flush=True)
