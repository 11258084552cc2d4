"""A voice that is ready to speak, with the way in which words become its phonemes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from firstword.core.errors import InvalidRequestError
from firstword.models.voice import Lane, Voice
from firstword.text.phonemes import Phonemes, phonemize
from firstword.text.tokens import Token


@dataclass(frozen=True, kw_only=True)
class LoadedVoice:
    voice: Voice
    model_name: str
    """The same for all voices whose work costs the same."""
    language: str
    """What text is read as, which a request can set apart from the voice's own language."""
    espeak_voice: str | None = None
    """Set for a Piper voice that takes espeak's phonemes."""
    takes_letters: bool = False
    """A Piper voice that was trained on text, not on phonemes."""

    @property
    def lane(self) -> Lane:
        return getattr(self.voice, "lane", "cpu")

    def phonemize(self, tokens: Sequence[Token]) -> Phonemes:
        """Phonemes that the model has ids for."""
        if self.takes_letters:
            phonemes = _letters(tokens)
        else:
            phonemes = phonemize(tokens, self.language, espeak_voice=self.espeak_voice)
        unknown = self.unknown(phonemes.text)
        if not unknown:
            return phonemes
        kept_before = list(accumulate((symbol not in unknown for symbol in phonemes.text), initial=0))
        unread = set(phonemes.unread)
        for index, (token, (start, end)) in enumerate(zip(tokens, phonemes.spans, strict=True)):
            sounds = {symbol for symbol in phonemes.text[start:end] if symbol.isalnum()}
            # Older Piper voices were trained with some of espeak's marks left out, so losing those loses nothing.
            as_written = self.takes_letters or token.phonemes is not None
            if sounds & unknown and (as_written or sounds <= unknown):
                unread.add(index)
        return Phonemes(
            text="".join(symbol for symbol in phonemes.text if symbol not in unknown),
            spans=[(kept_before[start], kept_before[end]) for start, end in phonemes.spans],
            unread=sorted(unread),
        )

    def unknown(self, phonemes: str) -> set[str]:
        """The symbols that the model has no id for."""
        return {symbol for symbol in set(phonemes) if not self._knows(symbol)}

    def _knows(self, symbol: str) -> bool:
        try:
            self.voice.ids(symbol)
        except InvalidRequestError:
            return False
        return True


def _letters(tokens: Sequence[Token]) -> Phonemes:
    text, spans = "", []
    for token in tokens:
        if text and not token.is_mark:
            text += " "
        letters = unicodedata.normalize("NFD", token.spoken.lower())
        spans.append((len(text), len(text) + len(letters)))
        text += letters
    return Phonemes(text=text, spans=spans, unread=[])
