"""What clients send: in a query, in a request's body, and in a socket's messages."""

import json
from typing import Annotated, Literal

from pydantic import AliasChoices, Field, field_validator
from starlette.requests import HTTPConnection

from firstword.core.errors import quoted
from firstword.core.speech import MAX_SPEED, MIN_SPEED
from firstword.protocols.body import Body, BodyT, Name, parse_body
from firstword.protocols.elevenlabs.formats import OUTPUT_FORMATS, OutputFormat


class VoiceSettings(Body):
    speed: Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED, allow_inf_nan=False)] = 1.0


class ReadingFields(Body):
    language_code: Name = ""
    apply_text_normalization: Literal["auto", "on", "off"] = "auto"


class SpeechBody(ReadingFields):
    text: str
    voice_settings: VoiceSettings = VoiceSettings()


class Query(Body):
    output_format: str = "mp3_44100_128"

    @field_validator("output_format")
    @classmethod
    def _check_format(cls, name: str) -> str:
        if name not in OUTPUT_FORMATS:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(OUTPUT_FORMATS)}")
        return name

    @property
    def output(self) -> OutputFormat:
        return OUTPUT_FORMATS[self.output_format]


class SocketQuery(Query, ReadingFields):
    auto_mode: bool = False
    inactivity_timeout: Annotated[float, Field(gt=0, le=180)] = 20.0


class Message(Body):
    text: str | None = None
    voice_settings: VoiceSettings | None = None
    flush: bool = False
    context_id: Annotated[str, Field(max_length=256)] = ""
    close_context: bool = False
    close_socket: bool = False
    key: str = Field(default="", validation_alias=AliasChoices("xi-api-key", "xi_api_key"), repr=False)
    authorization: str = Field(default="", repr=False)


def read_query(connection: HTTPConnection, shape: type[BodyT]) -> BodyT:
    return parse_body(json.dumps({name: value for name, value in connection.query_params.items() if value}), shape)


def secret_of(key: str | None, authorization: str | None) -> str | None:
    """From `xi-api-key`, or else from a bearer token."""
    scheme, _, token = (authorization or "").partition(" ")
    return (key or "").strip() or (token.strip() if scheme.lower() == "bearer" else None)
