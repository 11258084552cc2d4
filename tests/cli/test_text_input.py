import io

import pytest

from firstword.cli.text_input import MAX_TEXT_BYTES, read_pieces
from firstword.core.errors import InvalidRequestError

TEXT = "Café — 你好\nsecond line\n\nend\n"


class Trickle(io.BytesIO):
    """A pipe at its worst: a byte at a time."""

    def read(self, _size):
        return super().read(1)


@pytest.mark.parametrize("file", [io.BytesIO, Trickle])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them_read_as_clean_ones(file, encoding, line_end):
    assert "".join(read_pieces(file(TEXT.replace("\n", line_end).encode(encoding)), "a.txt")) == TEXT


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ("one\r\ntwo\r\ncafé au lait".encode("cp1252"), r"a.txt is not UTF-8 text \(byte 0xe9 on line 3\)"),
        (b"line\n" * 20_000 + b"\xe4\xbd", "byte 0xe4 on line 20001"),
        (b"\xff\xfeH\x00i\x00", "byte 0xff on line 1"),
        (b"\xef\xbb\xbf\r\n", "a.txt is empty"),
    ],
    ids=["cp1252", "cut short", "utf-16", "blank"],
)
def test_the_cause_is_named(data, says):
    with pytest.raises(InvalidRequestError, match=says):
        list(read_pieces(io.BytesIO(data), "a.txt"))


def test_reading_stops_at_the_limit():
    file = io.BytesIO(b"y\n" * MAX_TEXT_BYTES)
    with pytest.raises(InvalidRequestError, match="32 MiB"):
        list(read_pieces(file, "Standard input"))
    assert file.tell() < 1.01 * MAX_TEXT_BYTES
