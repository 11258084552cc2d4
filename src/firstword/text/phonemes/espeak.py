"""espeak-ng, called through ctypes. Its state is global, so one lock covers choosing a voice and using it."""

import atexit
import ctypes
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path

import espeakng_loader

from firstword.core.errors import ModelError

TIE = "\u0361"
"""Stands between the letters of one phoneme: the t͡ʃ of "church", but not the t and ʃ of "nutshell"."""

_UTF8 = 1
_SYNCHRONOUS = 1
_IPA_WITH_TIES = 0x02 | 0x80 | ord(TIE) << 8
# espeak builds its file names in 160-byte buffers, and looks elsewhere when the folder's path does not fit.
_MAX_PATH_BYTES = 100
_CORE_FILES = ("phontab", "phonindex", "phondata", "intonations")
_LANGUAGE_FLAG = re.compile(r"\([^()]*\)")
_VOICE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{1,30}")
_REINSTALL = "reinstall the espeakng-loader package"


class _VoiceQuery(ctypes.Structure):
    """espeak_VOICE of speak_lib.h."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("languages", ctypes.c_char_p),
        ("identifier", ctypes.c_char_p),
        ("gender_age_variant_spare", ctypes.c_ubyte * 4),
        ("score", ctypes.c_int),
        ("spare", ctypes.c_void_p),
    )


class _Espeak:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._library: ctypes.CDLL | None = None
        self._voice: str | None = None

    def ipa(self, text: str, voice: str) -> str:
        with self._lock:
            if self._library is None:
                self._library = _start()
            if voice != self._voice:
                self._voice = None
                _select(self._library, voice)
                self._voice = voice
            return _translate(self._library, text)


_ESPEAK = _Espeak()


def ipa(text: str, voice: str) -> str:
    """IPA with ties, for words with no punctuation. Raises ModelError if espeak or the voice cannot be loaded."""
    return " ".join(_LANGUAGE_FLAG.sub("", _ESPEAK.ipa(text, voice)).split())


def _start() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(espeakng_loader.get_library_path())
        data = Path(espeakng_loader.get_data_path())
    except (OSError, RuntimeError) as error:
        raise ModelError(f"espeak-ng cannot be loaded ({error}); {_REINSTALL}") from error
    for path in (data / name for name in _CORE_FILES):
        if not path.is_file() or not path.stat().st_size:
            raise ModelError(f"espeak-ng's data file {path} is missing or empty; {_REINSTALL}")
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    # Unlike espeak_Initialize, this pair reports a failure and does not exit the process.
    library.espeak_ng_InitializePath(os.fsencode(_short_path(data)))
    if library.espeak_ng_Initialize(None) or library.espeak_ng_InitializeOutput(_SYNCHRONOUS, 0, None):
        raise ModelError(f"espeak-ng's data in {data} is damaged; {_REINSTALL}")
    return library


def _short_path(folder: Path) -> Path:
    """A name for the folder that espeak has room for, valid until the process ends."""
    if len(os.fsencode(folder)) <= _MAX_PATH_BYTES:
        return folder
    descriptors = Path("/proc/self/fd")
    if descriptors.is_dir():
        return descriptors / str(os.open(folder, os.O_RDONLY))
    copy = Path(tempfile.mkdtemp(prefix="espeak"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    return shutil.copytree(folder, copy, dirs_exist_ok=True)


def _select(library: ctypes.CDLL, voice: str) -> None:
    name = voice.encode()
    # Some tags, such as en-gb and fr-fr, name a language but no voice file.
    found = _VOICE_NAME.fullmatch(voice) and (
        library.espeak_SetVoiceByName(name) == 0
        or library.espeak_SetVoiceByProperties(ctypes.byref(_VoiceQuery(languages=name))) == 0
    )
    if not found:
        raise ModelError(f"espeak-ng has no voice {voice!r}")
    # Each change of voice queues a copy of it, which only the synthesiser frees. Speaking nothing empties the queue.
    library.espeak_ng_Synthesize(b"", ctypes.c_size_t(1), 0, 1, 0, _UTF8, None, None)


def _translate(library: ctypes.CDLL, text: str) -> str:
    buffer = ctypes.create_string_buffer(text.encode())
    position = ctypes.c_void_p(ctypes.addressof(buffer))
    clauses = []
    while position.value:
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(position), _UTF8, _IPA_WITH_TIES) or b"")
    return b" ".join(clauses).decode(errors="ignore")
