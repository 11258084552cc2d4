"""The speech service of this machine."""

import time
import weakref
from dataclasses import replace

from firstword.core.errors import InvalidRequestError, quoted
from firstword.core.load import Load
from firstword.core.settings import Settings
from firstword.core.speech import MAX_SPEED, MIN_SPEED, Reading, SpeechOptions, SpeechStream, VoiceInfo
from firstword.engine.advice import nothing_readable
from firstword.engine.job import MAX_AHEAD_S, Job
from firstword.engine.lanes import Lanes
from firstword.engine.lines import Line
from firstword.engine.scheduling.calls import OwnCall
from firstword.engine.script import Script
from firstword.engine.stream import Stream
from firstword.engine.workers import Workers
from firstword.models.catalogue import Catalogue
from firstword.text.languages import canonical
from firstword.text.phonemes import Dictionary
from firstword.text.reader import check_markup
from firstword.text.tokens import Token

# With a price, so that the normaliser's tables are built, and long enough to measure the costs by.
_WARM_UP_TEXT = "At $2. Ready for the first call."


class Engine:
    """Implements core.speech.SpeechService. Voices load in the caller's thread, so they hold up no other stream."""

    def __init__(self, settings: Settings, catalogue: Catalogue | None = None) -> None:
        self._settings = settings
        self._catalogue = catalogue or Catalogue(settings)
        self._dictionary = Dictionary.load(settings.dictionary) if settings.dictionary else None
        self._lanes = Lanes(settings)
        weakref.finalize(self, self._lanes.stop)

    @property
    def default_voice(self) -> str:
        return self._catalogue.default_voice

    @property
    def kernel(self) -> str | None:
        """Kokoro's processor path, once Kokoro is loaded."""
        return self._catalogue.kernel

    def warm(self) -> None:
        """Load the default and warm voices, and speak with each model and language, so that no caller goes first."""
        spoken, english_voice = set(), None
        for name, loaded in self._catalogue.keep_warm().items():
            kind = loaded.language, loaded.model_name
            if loaded.voice.model == "kokoro" and loaded.language.startswith("en-"):
                english_voice = name
            if kind not in spoken:
                spoken.add(kind)
                stream = self.open(SpeechOptions(voice=name))
                stream.push(_WARM_UP_TEXT)
                stream.end()
                for _ in stream:
                    pass
        # Whoever serves one English accent is asked for the other, whose lexicon takes a quarter of a second to load.
        if english_voice:
            for language in ("en-us", "en-gb"):
                self.read(_WARM_UP_TEXT, SpeechOptions(voice=english_voice, language=language))

    def close(self) -> None:
        """Streams that have not finished fail."""
        self._lanes.close()
        self._catalogue.close()

    def voices(self) -> list[VoiceInfo]:
        return self._catalogue.voices()

    def load(self) -> Load:
        return self._lanes.load()

    @property
    def cpu_workers(self) -> Workers:
        """Whose scheduler other work on the processor must also go through."""
        return self._lanes.cpu

    def hold_session(self, session: str, voice: str | None, *, listening_cost: float, refusable: bool) -> None:
        """Admit a call to its voice's lane, where it keeps a share until `end_session`. May load the voice."""
        workers = self._lanes.of(self._catalogue.load(voice))
        workers.hold_call(session, listening_cost=listening_cost, refusable=refusable)

    def end_session(self, session: str) -> None:
        self._lanes.end_call(session)

    def open(self, options: SpeechOptions) -> SpeechStream:
        asked_at_s = time.monotonic()
        return self._start(self._script(options), options, asked_at_s, ended=False)

    def speak(self, text: str, options: SpeechOptions) -> SpeechStream:
        asked_at_s = time.monotonic()
        tagged_voices = check_markup(text)
        script = self._script(options)
        for name in dict.fromkeys(tagged_voices):
            self._catalogue.load(name)
        script.push(text)
        script.reader.end()
        # Reading up to the first sound here lets a text that has none be refused before any audio.
        while not (script.lines and script.lines[-1].phonemes) and not script.exhausted:
            script.load_voice()
            script.advance(0.0)
        if not any(line.phonemes for line in script.lines) and (
            unread := [piece for line in script.lines for piece in line.unread]
        ):
            raise nothing_readable(unread, script.lines[-1].voice.language)
        return self._start(script, options, asked_at_s, ended=True)

    def speak_phonemes(self, phonemes: str, options: SpeechOptions) -> SpeechStream:
        asked_at_s = time.monotonic()
        script = self._script(options)
        voice = script.own_voice.voice
        unknown = script.own_voice.unknown(phonemes)
        known = "".join(symbol for symbol in phonemes if symbol not in unknown)
        if not known.strip():
            raise InvalidRequestError(f"the voice has none of the phonemes in {quoted(phonemes)}", param="phonemes")
        if len(known) > voice.max_phonemes:
            raise InvalidRequestError(
                f"one phrase may have at most {voice.max_phonemes} phonemes, not {len(known)}", param="phonemes"
            )
        unread = tuple(symbol for symbol in dict.fromkeys(phonemes) if symbol in unknown)
        script.lines.append(Line(voice=script.own_voice, phonemes=known, speed=options.speed, unread=unread))
        script.reader.end()
        return self._start(script, options, asked_at_s, ended=True)

    def read(self, text: str, options: SpeechOptions) -> Reading:
        check_markup(text)
        script = self._script(options)
        script.reader.push(text)
        script.reader.end()
        tokens: list[Token] = []
        phrases: list[str] = []
        ids: list[int] = []
        while phrase := script.reader.next(MAX_AHEAD_S):
            voice = script.own_voice if phrase.voice is None else self._catalogue.load(phrase.voice)
            phrase = script.with_dictionary(phrase)
            tokens += phrase.tokens
            if phonemes := voice.phonemize(phrase.tokens).text:
                phrases.append(f" {phonemes}" if phrases else phonemes)
                ids += voice.voice.ids(phrases[-1])
        return Reading(spoken=_joined(tokens), phonemes="".join(phrases), tokens=tuple(ids))

    def _script(self, options: SpeechOptions) -> Script:
        if not MIN_SPEED <= options.speed <= MAX_SPEED:
            raise InvalidRequestError(
                f"speed must be between {MIN_SPEED:g} and {MAX_SPEED:g}, not {options.speed:g}", param="speed"
            )
        language = canonical(options.language) if options.language else None
        return Script(self._catalogue, replace(options, language=language), self._dictionary)

    def _start(self, script: Script, options: SpeechOptions, asked_at_s: float, *, ended: bool) -> Stream:
        workers = self._lanes.of(script.own_voice)
        job = Job(
            script,
            workers.wake,
            batch=options.priority == "batch",
            # A stream that stays open between replies is a call of its own.
            session=options.session or (None if ended else OwnCall()),
            asked_at_s=asked_at_s,
            flush_after_s=self._settings.flush_after_s,
            ended=ended,
        )
        stream = Stream(job, self, ended=ended)
        workers.add(job, refusable=options.refusable)
        return stream


def _joined(tokens: list[Token]) -> str:
    """The words with their marks, spaced as in print."""
    pieces: list[str] = []
    after_opening, in_quotes = True, False
    for token in tokens:
        if token.spoken:
            opens = token.spoken in ("(", "“") or (token.spoken == '"' and not in_quotes)
            in_quotes ^= token.spoken == '"'
            pieces.append(token.spoken if after_opening or (token.is_mark and not opens) else f" {token.spoken}")
            after_opening = opens
    return "".join(pieces)
