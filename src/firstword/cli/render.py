"""Writing a speech stream's audio and subtitles as they come, so that memory stays level on a book."""

import logging
from collections.abc import Generator, Iterable, Iterator
from typing import IO

from firstword.audio.cues import Cue, cues
from firstword.audio.encode import Encoder
from firstword.audio.formats import Format
from firstword.audio.subtitles import BY_EXTENSION, ESTIMATED_NOTE
from firstword.cli.progress import show_progress
from firstword.core.speech import SpeechStream, Word
from firstword.protocols.unread import Unread

logger = logging.getLogger(__name__)

_UNREAD_SHOWN = 10


def render(stream: SpeechStream, file: IO[bytes], audio_format: Format, total_chars: int) -> Generator[Word]:
    """Yields each word once the audio in which it begins has been written."""
    unread = Unread()
    with show_progress(total_chars) as report, Encoder(file, audio_format, stream.rate_hz) as encoder:
        for audio in stream:
            encoder.write(audio.samples)
            file.flush()
            unread.add(audio.unread)
            if audio.words:
                report(audio.words[-1].end)
            yield from audio.words
    file.flush()
    if unread.pieces:
        shown = ", ".join(map(repr, unread.pieces[:_UNREAD_SHOWN]))
        more = " and more" if len(unread.pieces) > _UNREAD_SHOWN else ""
        logger.warning("The voice cannot read some of the text, which was left out: %s%s.", shown, more)


def write_subtitles(words: Iterable[Word], text: str, file: IO[bytes], extension: str) -> None:
    for block in BY_EXTENSION[extension](_telling_of_estimates(cues(words, text))):
        file.write(block.encode())
    file.flush()


def _telling_of_estimates(all_cues: Iterable[Cue]) -> Iterator[Cue]:
    estimated = False
    for cue in all_cues:
        estimated |= cue.estimated
        yield cue
    if estimated:
        logger.warning(ESTIMATED_NOTE)
