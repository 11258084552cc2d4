"""Loads the models that a recipe needs. Each runtime is imported only when a voice calls for it."""

from pathlib import Path
from typing import TYPE_CHECKING

from firstword.core.cores import usable_cores
from firstword.core.errors import InvalidRequestError, ModelError, quoted
from firstword.core.settings import Settings
from firstword.models.cache import LoadCache
from firstword.models.files import Entry, VoiceFiles, read_vocabulary
from firstword.models.hub import check_weights
from firstword.models.kokoro.mix import read_table
from firstword.models.loaded import LoadedVoice
from firstword.models.names import key, kokoro_language, nearest
from firstword.models.piper.config import PiperConfig, read_config
from firstword.models.resolver import Recipe
from firstword.text import phonemes
from firstword.text.languages import canonical

if TYPE_CHECKING:
    from firstword.models.kokoro.model import Kokoro
    from firstword.models.piper.model import Piper

_KEPT_KOKORO_VOICES = 64
"""Half a megabyte each. Mixes have no end, so even these need a cap."""


class Loader:
    def __init__(self, settings: Settings, files: VoiceFiles) -> None:
        self._settings = settings
        self._files = files
        self._threads = settings.threads or usable_cores()
        self._kokoro: LoadCache[Kokoro] = LoadCache(1)
        self._kokoro_voices: LoadCache[LoadedVoice] = LoadCache(_KEPT_KOKORO_VOICES)
        self._pipers: LoadCache[Piper] = LoadCache(settings.max_loaded_voices)
        self._warm_readers: set[tuple[str, str | None]] = set()
        self.kernel: str | None = None

    def load(self, recipe: Recipe, language: str | None, *, download: bool, pin: bool) -> LoadedVoice:
        if recipe.first.model == "piper":
            loaded = self._piper_voice(recipe, language, download, pin)
        else:
            read_as = language or kokoro_language(recipe.first.name)
            loaded = self._kokoro_voices.get(
                (recipe, read_as), lambda: self._kokoro_voice(recipe, read_as, download), pin=pin
            )
        if not loaded.takes_letters and (loaded.language, loaded.espeak_voice) not in self._warm_readers:
            phonemes.warm(loaded.language, espeak_voice=loaded.espeak_voice)
            self._warm_readers.add((loaded.language, loaded.espeak_voice))
        return loaded

    def clear(self) -> None:
        for cache in (self._kokoro_voices, self._kokoro, self._pipers):
            cache.clear()

    def _kokoro_voice(self, recipe: Recipe, language: str, download: bool) -> LoadedVoice:
        phonemes.check_language(language)
        parts = [
            (read_table(self._files.path(entry.location, download=download)), share) for entry, share in recipe.parts
        ]
        _, tokenizer, model = (self._files.path(location, download=download) for location in recipe.first.needs)
        kokoro = self._kokoro.get(model, lambda: self._load_kokoro(model, tokenizer, recipe.first.name))
        voice = kokoro.voice(parts, language)
        return LoadedVoice(voice=voice, model_name="kokoro" if voice.predicted else "kokoro-exact", language=language)

    def _load_kokoro(self, model: Path, tokenizer: Path, voice: str) -> "Kokoro":
        from firstword.models.kokoro.model import Kokoro

        check_weights(model, voice)
        settings = self._settings
        vocabulary = read_vocabulary(tokenizer)
        kokoro = Kokoro(model, vocabulary, kernel=settings.kernel, threads=self._threads, exact=settings.exact)
        self.kernel = kokoro.kernel
        return kokoro

    def _piper_voice(self, recipe: Recipe, language: str | None, download: bool, pin: bool) -> LoadedVoice:
        from firstword.models.piper.model import Piper, PiperVoice

        entry = recipe.first

        def load() -> Piper:
            config = self.piper_config(entry, download=download)
            _speaker_id(recipe, config)
            path = self._files.path(entry.location, download=download)
            check_weights(path, entry.name)
            return Piper(path, config, threads=self._threads)

        piper = self._pipers.get(entry, load, pin=pin)
        config = piper.config
        own_language = canonical(config.language_tag)
        takes_letters = config.phoneme_type == "text"
        espeak_voice = config.espeak.voice if language in (None, own_language) else language
        return LoadedVoice(
            voice=PiperVoice(piper, _speaker_id(recipe, config), own_language),
            model_name=entry.name,
            language=language or own_language,
            espeak_voice=None if takes_letters else espeak_voice,
            takes_letters=takes_letters,
        )

    def piper_config(self, entry: Entry, *, download: bool) -> PiperConfig:
        """The config of a voice that can be used, checked before the model's far larger download."""
        path = self._files.path(entry.config, download=download)
        config = read_config(path)
        if config.phoneme_type not in ("espeak", "text"):
            raise InvalidRequestError(
                f"{entry.name} needs Piper's {quoted(config.phoneme_type)} phonemes, and Firstword has only the"
                " types 'espeak' and 'text'",
                param="voice",
            )
        try:
            canonical(config.language_tag)
        except InvalidRequestError as error:
            raise ModelError(
                f"the Piper config {path} has the unknown language {quoted(config.language_tag)}"
            ) from error
        return config


def _speaker_id(recipe: Recipe, config: PiperConfig) -> int:
    """By name before number: many speakers have numbers for names."""
    if recipe.speaker is None:
        return config.default_speaker_id
    ids = {str(number): number for number in range(config.num_speakers)}
    ids |= {key(name): number for name, number in config.speaker_id_map.items()}
    if key(recipe.speaker) in ids:
        return ids[key(recipe.speaker)]
    hint = "it has only one"
    if config.num_speakers > 1:
        hint = f"the nearest are {', '.join(nearest(recipe.speaker, config.speaker_id_map or ids))}"
    raise InvalidRequestError(f"{recipe.first.name} has no speaker {quoted(recipe.speaker)}; {hint}", param="voice")
