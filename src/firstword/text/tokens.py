"""The unit that the text stages pass along."""

from dataclasses import dataclass

PUNCTUATION = ';:,.!?—…"()“”'
"""The marks that reach a model. Normalisation maps other scripts' marks onto these."""


@dataclass(frozen=True, slots=True)
class Token:
    """One span of the input and how it is read: "$2.50" with "two dollars and fifty cents", or one mark."""

    start: int
    end: int
    spoken: str
    """Words separated by single spaces, or one character of PUNCTUATION. Commas between words mark short breaks."""
    phonemes: str | None = None
    """The writer's own pronunciation, which takes the place of any look-up."""
    word_phonemes: tuple[tuple[str, str], ...] = ()
    """The same for single words of `spoken`, each with its phonemes."""

    @property
    def is_mark(self) -> bool:
        return len(self.spoken) == 1 and self.spoken in PUNCTUATION
