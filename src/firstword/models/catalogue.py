"""Every voice that can be asked for: listing, fetching and loading them by name."""

import contextlib
import logging
from functools import cached_property

from firstword.core.errors import DownloadError, FirstwordError, InvalidRequestError, quoted
from firstword.core.settings import Settings
from firstword.core.speech import VoiceInfo
from firstword.models.files import Entry, Remote, VoiceFiles
from firstword.models.hub import Hub
from firstword.models.kokoro.mix import read_table
from firstword.models.loaded import LoadedVoice
from firstword.models.loader import Loader
from firstword.models.names import DEFAULT_VOICE, FALLBACK_VOICE, OPENAI_VOICES, key, kokoro_language, piper_locale
from firstword.models.piper.config import read_config
from firstword.models.resolver import Recipe, Resolver
from firstword.text.languages import canonical

log = logging.getLogger(__name__)

UNKNOWN_LANGUAGE = "und"
_MEND = "put Kokoro's voice files (af_heart.bin and the rest) in a folder and name it with --voices-dir"


class Catalogue:
    """Loads nothing until asked. Safe to share between threads."""

    def __init__(self, settings: Settings, hub: Hub | None = None) -> None:
        self._settings = settings
        self._files = VoiceFiles(settings, hub or Hub(settings.models_dir, offline=settings.offline))
        self._resolver = Resolver(self._files, settings.aliases)
        self._loader = Loader(settings, self._files)

    @cached_property
    def default_voice(self) -> str:
        """Finding out may download af_heart and its model."""
        if self._settings.default_voice:
            return self._settings.default_voice
        try:
            self.pull(DEFAULT_VOICE)
        except DownloadError as error:
            self._fetch_fallback(error)
            mend = f" To use Kokoro, {_MEND}." if not self._has_tables(DEFAULT_VOICE) else ""
            log.warning("The default voice is %s, not %s: %s.%s", FALLBACK_VOICE, DEFAULT_VOICE, error, mend)
            return FALLBACK_VOICE
        return DEFAULT_VOICE

    @property
    def kernel(self) -> str | None:
        """Kokoro's processor path, once Kokoro is loaded."""
        return self._loader.kernel

    def voices(self) -> list[VoiceInfo]:
        """Kokoro's, Piper's and the user's voices, and then the aliases. Piper's need its index, fetched once."""
        self._files.rescan()
        if self._settings.request_downloads:
            with contextlib.suppress(DownloadError):
                self._files.fetch_index()
        voices = {
            key(entry.name): self._describe(entry.name, Recipe(((entry, 1.0),))) for entry in self._files.entries()
        }
        for name in (*OPENAI_VOICES, *self._settings.aliases):
            # An alias that leads nowhere stops `warm`, with the reason.
            with contextlib.suppress(InvalidRequestError):
                voices[key(name)] = self._describe(name, self._resolver.resolve(name))
        return list(voices.values())

    def pull(self, name: str) -> None:
        """Download whatever the voice needs."""
        for entry, _ in self._recipe(name, download=True).parts:
            if entry.model == "piper":
                self._loader.piper_config(entry, download=True)
            else:
                read_table(self._files.path(entry.location, download=True))
            for location in entry.needs:
                self._files.path(location, download=True)

    def keep_warm(self) -> dict[str, LoadedVoice]:
        """Load the default and the warm voices for good, and check that each alias leads to a voice."""
        for alias in self._settings.aliases:
            try:
                self._recipe(alias, download=True)
            except InvalidRequestError as error:
                raise InvalidRequestError(f"the alias {quoted(alias)} is wrong: {error}", param="aliases") from error
        names = (self.default_voice, *self._settings.warm_voices)
        return {name: self._load(name, None, download=True, pin=True) for name in names}

    def load(self, name: str | None, language: str | None = None) -> LoadedVoice:
        """The voice that a request names, downloaded if that is allowed. `language` is a canonical tag."""
        if name is None or not name.strip():
            return self._load(self.default_voice, language, download=True, pin=True)
        try:
            return self._load(name, language, download=self._settings.request_downloads, pin=False)
        except DownloadError as error:
            message = f"the voice {quoted(name)} is not available: {error}"
            if not self._has_tables(name):
                message += f"; {_MEND}"
            if error.lasting:
                raise InvalidRequestError(message, param="voice") from error
            raise DownloadError(message, lasting=False) from error

    def language_of(self, name: str) -> str:
        """Quick, and never uses the network. `load` has the last word on whether the voice exists."""
        try:
            return canonical(self._language(self._resolver.resolve(name).first))
        except InvalidRequestError:
            with contextlib.suppress(InvalidRequestError):
                return canonical(piper_locale(name) or "")
            return kokoro_language(name)

    def close(self) -> None:
        self._loader.clear()

    def _load(self, name: str, language: str | None, *, download: bool, pin: bool) -> LoadedVoice:
        try:
            return self._loader.load(self._recipe(name, download=download), language, download=download, pin=pin)
        except DownloadError:
            # Some clients can send no other names than OpenAI's, so these must speak whatever is installed.
            if not self._resolver.is_openai_name(name) or key(name) == key(self.default_voice):
                raise
            return self.load(None, language)

    def _recipe(self, name: str, *, download: bool) -> Recipe:
        try:
            return self._resolver.resolve(name)
        except InvalidRequestError:
            self._files.rescan()
            targets = {key(alias): voice for alias, voice in self._settings.aliases.items()}
            if download and piper_locale(targets.get(key(name), name)):
                self._files.fetch_index()
            return self._resolver.resolve(name)

    def _fetch_fallback(self, cause: DownloadError) -> None:
        try:
            self.pull(FALLBACK_VOICE)
        except DownloadError as error:
            raise DownloadError(
                f"there is no default voice, since neither {DEFAULT_VOICE} nor {FALLBACK_VOICE} is installed: {cause}."
                " Run `firstword pull` with a network, or name a voice that is installed with --default-voice.",
                lasting=error.lasting,
            ) from error

    def _has_tables(self, name: str) -> bool:
        """False for a Kokoro voice or mix that lacks a voice file, which --voices-dir can mend."""
        try:
            parts = self._resolver.resolve(name).parts
        except InvalidRequestError:
            return True
        return all(entry.model != "kokoro" or self._files.present(entry.location) for entry, _ in parts)

    def _describe(self, name: str, recipe: Recipe) -> VoiceInfo:
        return VoiceInfo(
            name=name,
            model=recipe.first.model,
            language=self._language(recipe.first),
            installed=all(self._files.installed(entry) for entry, _ in recipe.parts),
        )

    def _language(self, entry: Entry) -> str:
        if entry.model == "kokoro":
            return kokoro_language(entry.name)
        try:
            if isinstance(entry.config, Remote):
                return canonical(piper_locale(entry.name) or "")
            return canonical(read_config(entry.config).language_tag)
        except FirstwordError:
            # One bad file must not hide the other voices. Asking for it names the fault.
            return UNKNOWN_LANGUAGE
