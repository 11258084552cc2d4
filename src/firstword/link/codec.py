"""Messages as bytes: JSON that names each value's type, followed by the audio and files that it refers to."""

import datetime
import json
import struct
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from firstword.audio.pcm import to_pcm16
from firstword.core import budget, call, conversation, errors, library, load, recognition, speech
from firstword.link import messages
from firstword.link.messages import LinkError
from firstword.protocols import errors as protocol_errors

_LENGTH = struct.Struct("<I")
_PER_STEP = np.float32(1 / 32768)
_CLASSES = {
    name: kind
    for module in (budget, call, conversation, errors, library, load, messages, protocol_errors, recognition, speech)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and kind.__module__ == module.__name__
}
_FIELDS = {name: tuple(each.name for each in fields(kind)) for name, kind in _CLASSES.items() if is_dataclass(kind)}
_ERRORS = {name: kind for name, kind in _CLASSES.items() if issubclass(kind, errors.FirstwordError)}
_PLAIN = (str, int, float, bool, type(None))


def encode(message: object) -> bytes:
    """Samples are rounded to 16 bits, and lists come back as tuples."""
    tail = bytearray()
    head = json.dumps(_plain(message, tail), separators=(",", ":")).encode()
    return b"".join((_LENGTH.pack(len(head)), head, tail))


def decode(data: bytes | memoryview) -> object:
    try:
        end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
        view = memoryview(data)
        return _value(json.loads(str(view[_LENGTH.size : end], "ascii")), view[end:])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, struct.error) as error:
        raise LinkError(f"A message is not of version {messages.VERSION} of the link.") from error


def _plain(value: Any, tail: bytearray) -> object:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple | list):
        return [_plain(each, tail) for each in value]
    if is_dataclass(value):
        name = type(value).__name__
        return {"$": name} | {field: _plain(getattr(value, field), tail) for field in _FIELDS[name]}
    if isinstance(value, np.ndarray | bytes):
        start = len(tail)
        tail += value if isinstance(value, bytes) else to_pcm16(value).tobytes()
        return {"$": "bytes" if isinstance(value, bytes) else "pcm", "start": start, "end": len(tail)}
    if isinstance(value, dict):
        # Wrapped, so that nothing in a caller's schema is taken for a type's name.
        return {"$": "json", "value": value}
    if isinstance(value, datetime.date):
        return {"$": "date", "value": value.isoformat()}
    if isinstance(value, np.generic):
        return value.item()
    kind = next(each.__name__ for each in type(value).__mro__ if each in _ERRORS.values())
    details = {name: each for name, each in vars(value).items() if isinstance(each, _PLAIN)}
    return {"$": "error", "kind": kind, "message": str(value), "details": details}


def _value(plain: Any, tail: memoryview) -> object:
    if type(plain) is list:
        return tuple([_value(each, tail) for each in plain])
    if type(plain) is not dict:
        return plain
    match name := plain["$"]:
        case "pcm":
            return np.frombuffer(tail[plain["start"] : plain["end"]], "<i2") * _PER_STEP
        case "bytes":
            return bytes(tail[plain["start"] : plain["end"]])
        case "json":
            return plain["value"]
        case "date":
            return datetime.date.fromisoformat(plain["value"])
        case "error":
            # Not by its constructor, whose arguments differ from kind to kind.
            kind = _ERRORS[plain["kind"]]
            error = kind.__new__(kind, plain["message"])
            vars(error).update(plain["details"])
            return error
    return _CLASSES[name](**{field: _value(plain[field], tail) for field in _FIELDS[name] if field in plain})
