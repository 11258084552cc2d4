"""Every failure as a status and a body in OpenAI's shape."""

import logging

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from firstword.core.errors import FirstwordError, InvalidRequestError

logger = logging.getLogger(__name__)

MAX_MESSAGE_CHARS = 1000
"""Messages quote the request, which may be far longer than anyone would read."""


class TooLargeError(InvalidRequestError):
    """A body or a reply is past its limit."""


class UnknownModelError(InvalidRequestError):
    """OpenAI gives this a status and a code of its own."""


def handle_errors(app: FastAPI) -> None:
    """Once a reply has begun, Starlette raises the error instead, and the server then cuts the connection."""
    for error_type in (FirstwordError, HTTPException, Exception):
        app.add_exception_handler(error_type, _respond)


async def _respond(request: Request, error: Exception) -> JSONResponse:
    match error:
        case UnknownModelError():
            return _response(404, str(error), param=error.param, code="model_not_found")
        case TooLargeError():
            return _response(413, str(error), param=error.param)
        case InvalidRequestError():
            return _response(400, str(error), param=error.param)
        case HTTPException():
            message = f"{error.detail}: {request.method} {request.url.path}"
            return _response(error.status_code, message, headers=dict(error.headers or {}))
        case FirstwordError():
            logger.error("%s", error)
            # A missing or damaged file needs the operator, so the SDK's retries would only delay the news.
            return _response(503, str(error), code="model_unavailable", headers={"x-should-retry": "false"})
        case _:
            # Starlette raises the error again for the log, on which uvicorn closes the connection.
            return _response(500, "The server failed. Its log has the cause.", headers={"connection": "close"})


def _response(
    status: int,
    message: str,
    *,
    param: str | None = None,
    code: str | None = None,
    headers: dict[str, str] | None = None,
) -> JSONResponse:
    if len(message) > MAX_MESSAGE_CHARS:
        # The end stays, as that is where a message says what to do.
        message = f"{message[: MAX_MESSAGE_CHARS // 2]}…{message[1 - MAX_MESSAGE_CHARS // 2 :]}"
    error_type = "invalid_request_error" if status < 500 else "server_error"
    return JSONResponse(
        {"error": {"message": message, "type": error_type, "param": param, "code": code}}, status, headers
    )
