"""One JSON line for each request or turn. Nothing that the client wrote is in it, unless the operator asks."""

import hashlib
import json
import logging
import time
import traceback
from dataclasses import asdict
from datetime import UTC, datetime

from firstword.core.errors import BusyError, InvalidRequestError, ModelError
from firstword.core.keys import UnauthorizedError
from firstword.core.visit import Visit

logger = logging.getLogger("firstword.requests")
turn_logger = logging.getLogger("firstword.turns")

_OWN_WORDS = (BusyError, ModelError, UnauthorizedError)
"""Any other error's message may quote the request."""


def log_visit(visit: Visit, transport_fields: dict[str, object], *, with_text: bool) -> None:
    fields: dict[str, object] = {
        "time": _now(),
        "id": visit.id,
        "outcome": visit.outcome,
        "reason": visit.reason,
        "key": visit.key_name,
        **transport_fields,
        "total_s": time.monotonic() - visit.began_s,
        "chars": visit.chars or None,
    }
    if options := visit.options:
        # A call's id is the client's choice, and may be a telephone number.
        call = options.session and hashlib.sha256(options.session.encode()).hexdigest()[:12]
        fields |= {"voice": options.voice, "priority": options.priority, "call": call}
    if visit.report:
        fields |= asdict(visit.report)
    if error := visit.error:
        fields["error"] = type(error).__name__
        fields["message"] = str(error) if with_text or isinstance(error, _OWN_WORDS) else None
        fields["param"] = error.param if isinstance(error, InvalidRequestError) else None
        if visit.outcome == "failed":
            frames = traceback.extract_tb(error.__traceback__)
            fields["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    if with_text:
        fields["text"] = visit.text
    shown = {name: _rounded(value) for name, value in fields.items() if value is not None}
    logger.log(logging.ERROR if visit.outcome == "failed" else logging.INFO, "%s", json.dumps(shown))


def log_turn(visit: Visit, response_id: str, budget_fields: dict[str, object]) -> None:
    """`id` is that of the line which the call gets when it ends."""
    fields = {"time": _now(), "id": visit.id, "turn": response_id, "key": visit.key_name, **budget_fields}
    shown = {name: value for name, value in fields.items() if value is not None and name != "work"}
    turn_logger.log(logging.WARNING if shown["over"] else logging.INFO, "%s", json.dumps(shown))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value
