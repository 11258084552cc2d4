"""The text that `say` reads: UTF-8, with any byte order mark dropped and any line ends made plain."""

import codecs
import io
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import IO, TYPE_CHECKING

from firstword.core.errors import InvalidRequestError

if TYPE_CHECKING:
    from firstword.core.speech import SpeechStream

MAX_TEXT_BYTES = 32 << 20
"""About a month of speech."""


def read_pieces(file: IO[bytes], name: str) -> Iterator[str]:
    """The text as it comes. An unbuffered pipe gives each piece as soon as its writer does."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    line, size_bytes, blank, ended = 1, 0, True, False
    while not ended:
        data = file.read(1 << 16)
        size_bytes, ended = size_bytes + len(data), not data
        if size_bytes > MAX_TEXT_BYTES:
            raise InvalidRequestError(f"{name} is past the limit of {MAX_TEXT_BYTES >> 20} MiB of text.")
        try:
            piece = decoder.decode(data, final=ended)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            cause = f"byte 0x{error.object[error.start]:02x} on line {line}"
            raise InvalidRequestError(f"{name} is not UTF-8 text ({cause}). Save it as UTF-8.") from error
        line += piece.count("\n")
        blank = blank and not piece.strip()
        yield piece
    if blank:
        raise InvalidRequestError(f"{name} is empty.")


def feed(pieces: Iterator[str], stream: "SpeechStream") -> Future[None]:
    """Push the pieces from another thread. A failure cancels the stream, and the future then holds it."""
    fed: Future[None] = Future()

    def run() -> None:
        try:
            for piece in pieces:
                stream.push(piece)
        except Exception as error:  # noqa: BLE001 - the thread's boundary: the future's reader raises it.
            fed.set_exception(error)
            stream.cancel()
        else:
            fed.set_result(None)
            stream.end()

    # A daemon, unlike an executor's thread, does not hold up the exit while it waits for input.
    threading.Thread(target=run, name="firstword-input", daemon=True).start()
    return fed
