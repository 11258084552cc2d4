"""One JSON line for each request. Nothing that the client wrote is in it, unless the operator asks."""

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

_OWN_WORDS = (BusyError, ModelError, UnauthorizedError)
"""Any other error's message may quote the request."""


def log_visit(visit: Visit, transport_fields: dict[str, object], *, with_text: bool) -> None:
    fields: dict[str, object] = {
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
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


def _rounded(value: object) -> object:
    return round(value, 4) if isinstance(value, float) else value
