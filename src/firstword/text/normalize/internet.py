"""Finds web and e-mail addresses, in any language."""

from firstword.text.normalize.rules import any_of, word_set

_ENDINGS = word_set("""
    com org net edu gov mil int io ai co app dev info biz xyz tech online store shop site blog cloud tv fm gg ly uk us
    ca au nz ie de fr es nl se ch eu ru cn jp kr sg vn id th ph br mx za me
""")

EMAIL = r"(?:mailto:)?(?P<address>[A-Za-z\d][\w.+'-]{0,63}@(?!\d+\.\d)[A-Za-z\d-]{1,63}(?:\.[A-Za-z\d-]{1,63}){1,6})"
_PATH = r"(?::\d{2,5})?(?:[/?#][!#-;=?-Z^-z~]{0,500}(?<![.,;:!?)'*_]))?"
URL = (
    r"(?:(?ai:https?|ftp|wss?)://(?ai:www\.)?|(?ai:www)\.|(?=localhost:\d"
    rf"|(?:[A-Za-z\d-]{{1,63}}+\.){{1,5}}(?:{any_of(_ENDINGS)}|COM|ORG|AI|IO)(?![A-Za-z\d'-])))"
    rf"(?P<address>[A-Za-z\d-]{{1,63}}(?:\.[A-Za-z\d-]{{1,63}}){{0,8}}{_PATH})"
)
"""The group `address` leaves out the scheme and "www", which nobody says."""
ADDRESS_START = r"A-Za-z\d"
