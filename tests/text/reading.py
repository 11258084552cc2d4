"""Drives a Reader the way the engine does."""

from firstword.text.reader import Reader


def new_reader(language="en-us", normalize=True):
    return Reader(lambda voice: language, normalize)


def drain(reader, buffered_s=0.0):
    return list(iter(lambda: reader.next(buffered_s), None))


def read(text, buffered_s=0.0, language="en-us", normalize=True):
    """The phrases of a text that is all there from the start."""
    reader = new_reader(language, normalize)
    reader.push(text)
    reader.end()
    phrases = drain(reader, buffered_s)
    assert reader.finished
    return phrases


def read_in_pieces(pieces, buffered_s=0.0, language="en-us"):
    reader = new_reader(language)
    phrases = []
    for piece in pieces:
        reader.push(piece)
        phrases += drain(reader, buffered_s)
    reader.end()
    return phrases + drain(reader, buffered_s)


def released(text, buffered_s=0.0, language="en-us"):
    """What is spoken of a text that has not been ended or flushed."""
    reader = new_reader(language)
    reader.push(text)
    return written(text, drain(reader, buffered_s))


def written(text, phrases):
    """Each phrase as it stands in the input."""
    return [text[phrase.tokens[0].start : phrase.tokens[-1].end] for phrase in phrases if phrase.tokens]


def said(phrases):
    return " ".join(token.spoken for phrase in phrases for token in phrase.tokens if not token.is_mark)


def script(phrases):
    return [(said([phrase]), round(phrase.pause_s, 3)) for phrase in phrases]
