"""Cues as the text of an SRT or WebVTT file, a block at a time."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

from firstword.audio.cues import Cue

ESTIMATED_NOTE = "Timings are estimated: the voice's model gives no durations."

# SRT has no escapes. An invisible word joiner stops players from taking text for a tag, a style code or a time line.
_SRT_SYNTAX = re.compile(r"<(?=[/\w])|\{|\\|--(?=>)")


def srt(cues: Iterable[Cue]) -> Iterator[str]:
    """SRT has no comments either, so it is for the caller to say when timings are estimated."""
    for number, cue in enumerate(cues, 1):
        text = _SRT_SYNTAX.sub("\\g<0>\u2060", "\n".join(cue.lines))
        yield f"{number}\n{_times(cue, ',')}\n{text}\n\n"


def webvtt(cues: Iterable[Cue]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    noted = False
    for cue in cues:
        if cue.estimated and not noted:
            noted = True
            yield f"NOTE {ESTIMATED_NOTE}\n\n"
        text = html.escape("\n".join(cue.lines), quote=False)
        yield f"{_times(cue, '.')}\n{text}\n\n"


BY_EXTENSION: dict[str, Callable[[Iterable[Cue]], Iterator[str]]] = {".srt": srt, ".vtt": webvtt}


def _times(cue: Cue, point: str) -> str:
    start_ms = round(cue.start_s * 1000)
    # Both formats want a cue to end after it starts.
    end_ms = max(round(cue.end_s * 1000), start_ms + 1)
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"
        for ms in (start_ms, end_ms)
    )
