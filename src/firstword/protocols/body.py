"""Reading a request's JSON body, within limits of size and time."""

import asyncio
from codecs import BOM_UTF8
from typing import Annotated, TypeVar

from fastapi import Request
from pydantic import BaseModel, BeforeValidator, StringConstraints, ValidationError, model_validator
from starlette.requests import ClientDisconnect

from firstword.core.errors import InvalidRequestError
from firstword.core.settings import Settings
from firstword.protocols.errors import TooLargeError, TooSlowError

_BYTES_PER_CHAR = len(r"\ud83d\ude00")
"""The longest way in which JSON can spell one character."""
_OTHER_FIELDS_BYTES = 64 * 1024

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
VoiceName = Annotated[Name, BeforeValidator(lambda voice: voice.get("id") if isinstance(voice, dict) else voice)]
"""A string, or OpenAI's `{"id": ...}`."""


class Body(BaseModel):
    """Unknown fields are ignored, and null is the same as leaving a field out: clients send plenty of both."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            raise ValueError("it must be a JSON object")
        return {name: value for name, value in fields.items() if value is not None}


BodyT = TypeVar("BodyT", bound=Body)


async def read_body(request: Request, shape: type[BodyT], settings: Settings) -> BodyT:
    """The body is JSON whatever its Content-Type, since `curl -d` labels it as a form."""
    try:
        async with asyncio.timeout(settings.request_timeout_s):
            data = await _read_within(request, body_limit_bytes(settings))
    except TimeoutError:
        raise TooSlowError(f"The request body did not arrive within {settings.request_timeout_s:g} s.") from None
    return parse_body(data.removeprefix(BOM_UTF8), shape)


def parse_body(data: str | bytearray, shape: type[BodyT], whole: str = "request body") -> BodyT:
    try:
        return shape.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        param = ".".join(map(str, first["loc"])) or None
        cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InvalidRequestError(f"Bad {param or whole}: {cause}.", param=param) from error


def body_limit_bytes(settings: Settings) -> int:
    return settings.max_input_chars * _BYTES_PER_CHAR + _OTHER_FIELDS_BYTES


def check_text(text: str, param: str, max_input_chars: int) -> None:
    if not text.strip():
        raise InvalidRequestError(f"Bad {param}: it is empty.", param=param)
    if len(text) > max_input_chars:
        message = f"Bad {param}: it has {len(text):,} characters, and the limit is {max_input_chars:,}."
        raise InvalidRequestError(message, param=param)


async def _read_within(request: Request, limit_bytes: int) -> bytearray:
    too_large = TooLargeError(f"The request body is larger than the limit of {limit_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    data = bytearray()
    try:
        async for piece in request.stream():
            data += piece
            if len(data) > limit_bytes:
                raise too_large
    except ClientDisconnect as error:
        raise InvalidRequestError("The connection closed before the end of the request body.") from error
    return data
