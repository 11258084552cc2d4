"""The silence that each kind of boundary gets."""

from enum import IntEnum


class Pause(IntEnum):
    """In milliseconds. Models trim their own silence, so this is all that the listener hears between phrases."""

    NONE = 0
    SEAM = 20
    """A cut between two words with no mark."""
    COMMA = 120
    COLON = 200
    """Also a semicolon, a dash, or an ellipsis within a sentence."""
    SENTENCE = 300
    LINE = 400
    """After a list item, a table row or a line of code."""
    PARAGRAPH = 600
    """Also after a heading."""

    @property
    def seconds(self) -> float:
        return self / 1000
