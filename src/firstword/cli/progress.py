"""How far through a long text `say` is, on standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from firstword.cli.signals import before_dying

LONG_TEXT_CHARS = 1000
_SHOW_CURSOR = b"\n\x1b[?25h"


@contextmanager
def show_progress(total_chars: int) -> Iterator[Callable[[int], None]]:
    """A function to call with the characters done: a bar on a terminal, or a line for each tenth in a log."""
    if total_chars < LONG_TEXT_CHARS:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        with before_dying(lambda: os.write(sys.stderr.fileno(), _SHOW_CURSOR)), bar:
            task = bar.add_task("Speaking", total=total_chars)
            yield lambda done_chars: bar.update(task, completed=done_chars)
    else:
        shown_percent = 0

        def report(done_chars: int) -> None:
            nonlocal shown_percent
            if (percent := 10 * done_chars // total_chars * 10) > shown_percent:
                shown_percent = percent
                print(f"Speaking: {percent}%", file=sys.stderr)

        yield report
        report(total_chars)
