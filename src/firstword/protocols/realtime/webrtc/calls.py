"""The calls that are open, each of which outlives the request that began it."""

import asyncio
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from fastapi import Request

from firstword.core.conversation import new_id
from firstword.core.errors import FirstwordError, quoted
from firstword.core.keys import Key
from firstword.core.visit import Visit
from firstword.protocols.access import enter, visit_of
from firstword.protocols.errors import DrainingError, NotFoundError, conclude
from firstword.protocols.realtime.admission import admit, open_call
from firstword.protocols.realtime.errors import describe
from firstword.protocols.realtime.line import Exchange
from firstword.protocols.realtime.session import Session
from firstword.protocols.realtime.webrtc.ice import ice_server
from firstword.protocols.realtime.webrtc.offer import read_offer

if TYPE_CHECKING:
    from firstword.protocols.realtime.webrtc.peer import Peer


@dataclass(frozen=True)
class _Open:
    key: Key
    peer: "Peer"
    task: asyncio.Task[None]


class Calls:
    def __init__(self, exchange: Exchange) -> None:
        for text in exchange.settings.ice_servers:
            ice_server(text)
        self._exchange = exchange
        self._open: dict[str, _Open] = {}

    def __len__(self) -> int:
        return len(self._open)

    async def begin(self, request: Request) -> tuple[str, str]:
        """The call's id, and the answer to its offer."""
        exchange, visit = self._exchange, Visit(id=new_id("rtc"))
        admit(exchange, request, visit_of(request))
        guest = admit(exchange, request, visit)
        offer, asked = await read_offer(request, exchange.settings)
        peer = (await asyncio.to_thread(_peer_type))(exchange.settings, visit)
        try:
            call, config = await open_call(exchange, request, guest, asked)
            answer = await peer.answer(offer)
        except BaseException:
            visit.close()
            await peer.close()
            raise
        session = Session(exchange, call, config, peer, visit)
        fields: dict[str, object] = {"route": "webrtc", "client": request.client and request.client.host}
        self._open[visit.id] = _Open(guest.key, peer, asyncio.create_task(self._run(peer, session, visit, fields)))
        return visit.id, answer

    async def hang_up(self, request: Request, call_id: str) -> None:
        key, call = enter(self._exchange.gate, request).key, self._open.get(call_id)
        if call is None or call.key != key:
            raise NotFoundError(f"There is no call {quoted(call_id)}.", param="call_id")
        call.peer.end("ok")
        await asyncio.wait([call.task])

    async def close(self) -> None:
        calls = list(self._open.values())
        for call in calls:
            await call.peer.send({"type": "error", "error": describe(DrainingError())})
            call.peer.end("shutdown")
        await asyncio.gather(*(call.task for call in calls))

    async def _run(self, peer: "Peer", session: Session, visit: Visit, fields: dict[str, object]) -> None:
        try:
            await peer.serve(session)
        except Exception as error:  # noqa: BLE001 - the call's boundary: the client is told, and the log has it.
            conclude(visit, error)
            await peer.send({"type": "error", "error": describe(error)})
        finally:
            visit.conclude("ok")
            visit.close()
            await peer.close()
            del self._open[visit.id]
            self._exchange.record_visit(visit, fields)


def _peer_type() -> "type[Peer]":
    """The import takes a few tenths of a second, which calls in progress should not wait for."""
    try:
        import_module("aiortc")
    except ImportError:
        raise FirstwordError("WebRTC needs aiortc, which the agent extra has. Run: pip install aiortc") from None
    from firstword.protocols.realtime.webrtc.peer import Peer

    return Peer
