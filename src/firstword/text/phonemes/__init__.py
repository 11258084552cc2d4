"""From tokens to the phonemes that a model was trained on."""

from firstword.text.phonemes.dictionary import Dictionary
from firstword.text.phonemes.phrase import Phonemes, check_language, phonemize, warm
from firstword.text.phonemes.scripts import unreadable

__all__ = ["Dictionary", "Phonemes", "check_language", "phonemize", "unreadable", "warm"]
