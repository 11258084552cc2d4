"""espeak-ng, behind one lock and in a child process.

Its state is global, so choosing a voice and using it must be one step. It also crashes on some text, such as a word
that mixes scripts, and in the server's own process that would end every listener's stream.
"""

import atexit
import contextlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import espeakng_loader

from firstword.core.errors import ModelError, quoted
from firstword.text.phonemes import espeak_process

_CORE_FILES = ("phontab", "phonindex", "phondata", "intonations")
_LANGUAGE_FLAG = re.compile(r"\([^()]*\)")
_VOICE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{1,30}")
_REINSTALL = "reinstall the espeakng-loader package"


class _Child:
    def __init__(self) -> None:
        library, data = espeakng_loader.get_library_path(), _data_folder()
        self.parent_id = os.getpid()
        # In a session of its own it outlives Ctrl-C, while the server drains. It ends when its input closes.
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", espeak_process.__file__, library, data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if not self.ask(b""):
            self.stop()
            raise ModelError(f"espeak-ng did not start: {library} or the data in {data} is damaged; {_REINSTALL}")

    def ask(self, request: bytes) -> bytes:
        """The reply line, or nothing if the process has died."""
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(request)
            self.process.stdin.flush()
        reply = self.process.stdout.readline()
        return reply if reply.endswith(b"\n") else b""

    def stop(self) -> None:
        if self.parent_id == os.getpid():
            with contextlib.suppress(BrokenPipeError), self.process:
                self.process.kill()


class _Espeak:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: _Child | None = None

    def ask(self, request: bytes) -> bytes:
        with self._lock:
            # A death is tried again, since it may have been caused by an earlier text or from outside.
            return self._ask(request) or self._ask(request)

    def _stop(self) -> None:
        """A stream may still be reading text as the program exits. It then gets a new child, not a closed one."""
        with self._lock:
            if child := self._child:
                self._child = None
                child.stop()

    def _ask(self, request: bytes) -> bytes:
        child, self._child = self._child, None
        if child is None or child.parent_id != os.getpid():
            child = _Child()
            atexit.unregister(self._stop)
            atexit.register(self._stop)
        try:
            if reply := child.ask(request):
                self._child = child
        finally:
            # After an interrupt too, or the next caller would read this one's reply.
            if self._child is None:
                child.stop()
        return reply


_ESPEAK = _Espeak()


def ipa(text: str, voice: str) -> str:
    """IPA with ties for one clause, or nothing if espeak crashes on it. A missing voice or install is a ModelError."""
    request = f"{voice}\t{' '.join(text.split())}\n".encode()
    reply = _ESPEAK.ask(request) if _VOICE_NAME.fullmatch(voice) else b"-"
    if reply.startswith(b"-"):
        raise ModelError(f"espeak-ng has no voice {quoted(voice)}")
    return " ".join(_LANGUAGE_FLAG.sub("", reply[1:].decode(errors="ignore")).split())


def check(voice: str) -> None:
    """Raise ModelError unless the voice works."""
    if not ipa("a 1", voice):
        raise ModelError(f"espeak-ng's dictionary for {quoted(voice)} is missing or damaged; {_REINSTALL}")


def _data_folder() -> Path:
    try:
        data = Path(espeakng_loader.get_data_path())
    except RuntimeError as error:
        raise ModelError(f"espeak-ng's data is missing ({error}); {_REINSTALL}") from error
    for path in (data / name for name in _CORE_FILES):
        if not path.is_file() or not path.stat().st_size:
            raise ModelError(f"espeak-ng's data file {path} is missing or empty; {_REINSTALL}")
    return data
