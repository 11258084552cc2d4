"""Reading the request that begins a call."""

import re

from fastapi import Request
from pydantic import ConfigDict
from starlette.formparsers import MultiPartException, MultiPartParser

from firstword.core.errors import InvalidRequestError
from firstword.core.settings import Settings
from firstword.protocols.body import Body, body_limit_bytes, body_pieces, parse_body
from firstword.protocols.errors import TooLargeError
from firstword.protocols.realtime.config import Fields

MAX_OFFER_CHARS, MAX_CANDIDATES = 32_000, 64
_NOT_NEEDED = re.compile(r"a=end-of-candidates|a=candidate:.* \S+\.local ")
"""Looking up a browser's mDNS names holds the answer back, and its own checks will show its address anyway."""


class _Session(Body):
    model_config = ConfigDict(extra="allow")


async def read_offer(request: Request, settings: Settings) -> tuple[str, Fields]:
    """The SDP, and the session's settings. The body is the SDP alone, or a form of both."""
    parts = await _parts(request, settings)
    return _checked(parts.get("sdp", "")), parse_body(parts.get("session") or "{}", _Session, "session").model_dump()


async def _parts(request: Request, settings: Settings) -> dict[str, str]:
    pieces = body_pieces(request, body_limit_bytes(settings), settings.request_timeout_s)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return {"sdp": _text(b"".join([piece async for piece in pieces]))}
    try:
        form = await MultiPartParser(request.headers, pieces, max_files=2, max_fields=8).parse()
    except MultiPartException as error:
        raise InvalidRequestError(f"Bad form: {error.message}") from error
    try:
        return {name: part if isinstance(part, str) else _text(await part.read()) for name, part in form.items()}
    finally:
        await form.close()


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _checked(offer: str) -> str:
    if len(offer) > MAX_OFFER_CHARS or offer.count("a=candidate:") > MAX_CANDIDATES:
        message = f"An offer may have at most {MAX_OFFER_CHARS:,} characters and {MAX_CANDIDATES} candidates."
        raise TooLargeError(message, param="sdp")
    lines = [line for line in offer.strip().splitlines() if not _NOT_NEEDED.match(line)]
    if lines[:1] != ["v=0"]:
        raise InvalidRequestError("Bad sdp: send an SDP offer as the body, or as the form's `sdp` field.", param="sdp")
    media = sorted(line.partition(" ")[0] for line in lines if line.startswith("m="))
    if media not in (["m=audio"], ["m=application", "m=audio"]):
        raise InvalidRequestError(
            "Bad sdp: offer one audio track and no video, with data channels or none.", param="sdp"
        )
    return "\r\n".join([*lines, ""])
