"""From a request to its call."""

from starlette.requests import HTTPConnection

from firstword.core.call import Call
from firstword.core.errors import InvalidRequestError
from firstword.core.gate import Guest
from firstword.core.visit import Visit
from firstword.protocols.access import bearer_of, refuse_foreign
from firstword.protocols.realtime.config import Config, Fields
from firstword.protocols.realtime.line import Exchange

_KEY_PROTOCOL = "openai-insecure-api-key."
"""A browser can put no header on a WebSocket, but it can offer subprotocols."""


def admit(exchange: Exchange, request: HTTPConnection, visit: Visit) -> Guest:
    offered = (name for name in request.scope.get("subprotocols", ()) if name.startswith(_KEY_PROTOCOL))
    guest = exchange.gate.enter(bearer_of(request) or next(offered, "").removeprefix(_KEY_PROTOCOL), visit)
    refuse_foreign(guest, request, exchange.settings)
    return guest


async def open_call(exchange: Exchange, request: HTTPConnection, guest: Guest, asked: Fields) -> tuple[Call, Config]:
    query = request.query_params
    kind = "transcription" if query.get("intent") == "transcription" else None
    config = Config.default().updated({"model": query.get("model"), "type": kind})
    config = config.updated(guest.token.session if guest.token else {}).updated(asked)
    if config.type == "transcription" and not exchange.agent.listens:
        raise InvalidRequestError("This server does not listen. Start it with --agent.")
    return await guest.call(exchange.agent, config.call_options()), config
