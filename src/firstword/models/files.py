"""Where each voice's files are: in the user's folder, in the download cache, or still on the hub."""

import json
from dataclasses import dataclass
from pathlib import Path

from firstword.core.errors import DownloadError, ModelError
from firstword.core.settings import Settings
from firstword.models.hub import KOKORO, PIPER, Hub, Repo
from firstword.models.names import KOKORO_VOICES, key

KOKORO_MODEL = "onnx/model.onnx"
KOKORO_TOKENIZER = "tokenizer.json"
_PIPER_INDEX = "voices.json"


@dataclass(frozen=True)
class Remote:
    repo: Repo
    filename: str


@dataclass(frozen=True)
class Entry:
    """One voice. Its location comes from a folder's listing or from an index, never from a name that was asked for."""

    name: str
    model: str
    location: Path | Remote

    @property
    def config(self) -> Path | Remote:
        """A Piper model's config."""
        if isinstance(self.location, Remote):
            return Remote(self.location.repo, self.location.filename + ".json")
        return self.location.with_name(self.location.name + ".json")

    @property
    def needs(self) -> list[Path | Remote]:
        """Small files first, so that a voice that cannot be had costs no large download."""
        if self.model == "piper":
            return [self.config, self.location]
        return [self.location, Remote(KOKORO, KOKORO_TOKENIZER), Remote(KOKORO, KOKORO_MODEL)]


class VoiceFiles:
    def __init__(self, settings: Settings, hub: Hub) -> None:
        self._hub = hub
        self._folder = settings.voices_dir
        self._kokoro = {name: Entry(name, "kokoro", Remote(KOKORO, f"voices/{name}.bin")) for name in KOKORO_VOICES}
        self._piper: dict[str, Entry] | None = None
        self._own: dict[str, Entry] = {}
        self.rescan()

    def rescan(self) -> None:
        """List the user's folder again, so that a voice that is added needs no restart."""
        if self._folder is None:
            return
        models = {".bin": "kokoro", ".onnx": "piper"}
        try:
            paths = sorted(self._folder.iterdir())
        except OSError as error:
            raise ModelError(f"cannot read the voices folder {self._folder}: {error.strerror}") from error
        self._own = {
            key(path.stem): Entry(path.stem, models[path.suffix.lower()], path)
            for path in paths
            if path.suffix.lower() in models and not path.name.startswith(".")
        }

    def own(self, name: str) -> Entry | None:
        return self._own.get(key(name))

    def find(self, name: str) -> Entry | None:
        """Never uses the network."""
        return self.own(name) or self._kokoro.get(key(name)) or self._piper_index().get(key(name))

    def entries(self) -> list[Entry]:
        return list({entry.name: entry for entry in (self._kokoro | self._piper_index() | self._own).values()}.values())

    def fetch_index(self, *, download: bool) -> None:
        """Make Piper's voices known."""
        self.path(Remote(PIPER, _PIPER_INDEX), download=download)

    def present(self, location: Path | Remote) -> Path | None:
        return location if isinstance(location, Path) else self._hub.cached(location.repo, location.filename)

    def installed(self, entry: Entry) -> bool:
        return all(self.present(location) for location in entry.needs)

    def path(self, location: Path | Remote, *, download: bool) -> Path:
        if isinstance(location, Path):
            return location
        if download:
            return self._hub.fetch(location.repo, location.filename)
        if path := self.present(location):
            return path
        raise DownloadError(
            f"{location.filename} is not installed, and requests may not download it (see `firstword pull`)",
            lasting=True,
        )

    def repair(self, entry: Entry) -> None:
        """Fetch again each of the voice's cached files that is damaged."""
        for location in entry.needs:
            if isinstance(location, Remote) and self.present(location):
                self._hub.fetch(location.repo, location.filename, repair=True)

    def _piper_index(self) -> dict[str, Entry]:
        if self._piper is None and (path := self._hub.cached(PIPER, _PIPER_INDEX)):
            self._piper = _read_index(path)
        return self._piper or {}


def _read_index(path: Path) -> dict[str, Entry]:
    index = {}
    try:
        for name, voice in json.loads(path.read_bytes()).items():
            (filename,) = (filename for filename in voice["files"] if filename.endswith(".onnx"))
            for known_as in (*voice["aliases"], name):
                index[key(known_as)] = Entry(name, "piper", Remote(PIPER, filename))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(
            f"Piper's index {path} is damaged: delete {path.resolve()} to have it fetched again"
        ) from error
    return index


def read_vocabulary(path: Path) -> dict[str, int]:
    """Kokoro's id for each phoneme."""
    try:
        return {symbol: int(number) for symbol, number in json.loads(path.read_bytes())["model"]["vocab"].items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(
            f"Kokoro's tokenizer {path} is damaged: delete {path.resolve()} to have it fetched again"
        ) from error
