"""Firstword: a self-hosted speech server for voice agents. These names are its whole public Python API."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firstword.api import AsyncSpeaker, FirstwordError, Speaker, Speech, Word

__all__ = ["AsyncSpeaker", "FirstwordError", "Speaker", "Speech", "Word"]

# onnxruntime reports to its makers unless this is set before it is imported, even with --offline.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # On demand, since every import of a sub-package passes through here, and most need none of this.
    if name in __all__:
        return getattr(import_module("firstword.api"), name)
    raise AttributeError(f"module 'firstword' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
