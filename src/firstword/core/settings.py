"""What an operator can set. Each field is also a FIRSTWORD_* variable."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FIRSTWORD_", env_ignore_empty=True, extra="forbid", frozen=True)

    host: str = "127.0.0.1"
    """The address that the server listens on."""
    port: int = Field(default=8880, ge=0, le=65535)
    max_input_chars: int = Field(default=100_000, ge=1)
    """The longest text that the server takes in one request."""

    models_dir: Path | None = None
    """Where downloads are kept. The Hugging Face cache by default."""
    voices_dir: Path | None = None
    """A folder of Kokoro `<name>.bin` files and Piper `<name>.onnx` files, searched before the hub."""
    offline: bool = False
    """Never use the network."""
    request_downloads: bool = True
    """Let a request download the voice that it names. The default and warm voices are fetched regardless."""

    default_voice: str | None = None
    """None is af_heart, or en_US-ljspeech-medium when af_heart cannot be had."""
    warm_voices: Annotated[tuple[str, ...], NoDecode] = ()
    """Voices to load at start-up and keep loaded, besides the default. As text: `bf_emma,de_DE-thorsten-medium`."""
    aliases: Annotated[dict[str, str], NoDecode] = Field(default_factory=dict)
    """Further names for voices and mixes. As text: `alloy=bf_emma,host=af_bella+af_sky`, or a JSON object."""
    max_loaded_voices: int = Field(default=4, ge=1)
    """How many Piper models stay in memory. Kokoro's voices share one model and are not counted."""
    dictionary: Path | None = None
    """A pronunciation dictionary file."""
    flush_after_s: float = Field(default=0.5, gt=0, le=3600)
    """Speak an unfinished sentence once its sender has been silent for this long."""

    kernel: str = "auto"
    """Kokoro's processor path."""
    exact: bool = False
    """Measure the generator's norm statistics over each whole phrase, and so give up streaming inside it."""
    threads: int | None = Field(default=None, ge=1, le=256)
    """Threads for inference. By default, the cores that the process may use."""

    @field_validator("models_dir", "voices_dir", "dictionary")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("warm_voices", mode="before")
    @classmethod
    def _split_names(cls, value: object) -> object:
        return _items(value, json_opener="[")

    @field_validator("aliases", mode="before")
    @classmethod
    def _split_pairs(cls, value: object) -> object:
        items = _items(value, json_opener="{")
        if not isinstance(items, list):
            return items
        aliases = {}
        for item in items:
            name, _, voice = (part.strip() for part in item.partition("="))
            if not (name and voice):
                raise ValueError(f"write an alias as name=voice, not {item!r}")
            aliases[name] = voice
        return aliases


def _items(value: object, json_opener: str) -> object:
    """A variable's text, or a repeated flag's texts, as JSON or as items between commas."""
    if isinstance(value, str):
        if value.lstrip().startswith(json_opener):
            return json.loads(value)
        value = [value]
    if isinstance(value, list | tuple):
        return [item.strip() for text in value for item in str(text).split(",") if item.strip()]
    return value
