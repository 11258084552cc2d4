"""The web application: the protocols joined to a speech service."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial

import numpy as np
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client.exposition import choose_encoder
from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from firstword.audio.encode import LiveEncoder
from firstword.audio.formats import PCM_RATE_HZ, Format, Telephony
from firstword.core.gate import Gate
from firstword.core.keys import Keyring
from firstword.core.settings import Settings
from firstword.hosting.ledger import Ledger, record_visit
from firstword.hosting.metrics import Metrics
from firstword.hosting.site import Site
from firstword.protocols import unread
from firstword.protocols.access import enter
from firstword.protocols.elevenlabs.conversation import Host
from firstword.protocols.elevenlabs.errors import http_error
from firstword.protocols.elevenlabs.listings import is_elevenlabs
from firstword.protocols.elevenlabs.routes import elevenlabs_routes
from firstword.protocols.elevenlabs.voices import Voices
from firstword.protocols.errors import DrainingError, handle_errors
from firstword.protocols.kokoro_fastapi import kokoro_fastapi_routes
from firstword.protocols.openai import openai_routes
from firstword.protocols.sessions import session_routes


def create_app(
    site: Site,
    settings: Settings,
    keyring: Keyring,
    metrics: Metrics,
    warmed: Future[None],
    draining: threading.Event,
) -> ASGIApp:
    """Requests wait until `warmed` completes, and are refused once `draining` is set. `/health` says 503 for both."""
    app = FastAPI(title="Firstword", openapi_url=None, lifespan=_lifespan)
    handle_errors(app, is_elevenlabs, http_error)
    service = site.speech
    gate = Gate(service, keyring, metrics.stream_ended)

    async def wait_until_open() -> None:
        if draining.is_set():
            raise DrainingError
        if not warmed.done():
            await asyncio.wrap_future(warmed)
        warmed.result()

    record = partial(record_visit, metrics, log_text=settings.log_text)
    host = Host(gate=gate, settings=settings, voices=Voices(service, settings), draining=draining, record=record)
    for routes in (
        *elevenlabs_routes(host, site.foresee_unread),
        openai_routes(gate, settings, site.foresee_unread),
        kokoro_fastapi_routes(gate, settings, site.foresee_unread),
        session_routes(gate),
        *site.routes(gate),
    ):
        app.include_router(routes, dependencies=[Depends(wait_until_open)])

    @app.get("/health")
    @app.head("/health")
    async def health() -> JSONResponse:
        if draining.is_set():
            return JSONResponse({"status": "draining"}, 503, {"connection": "close"})
        if warmed.done() and not warmed.exception():
            return JSONResponse({"status": "healthy"})
        return JSONResponse({"status": "starting"}, 503, {"retry-after": "1"})

    @app.get("/metrics")
    async def scrape(request: Request) -> Response:
        enter(gate, request)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(metrics.registry), media_type=media_type)

    return Ledger(_with_cors(app, settings.cors_origins), metrics, log_text=settings.log_text)


def _with_cors(app: ASGIApp, origins: tuple[str, ...]) -> ASGIApp:
    """Around the whole application, so that a page can read a 500 too."""
    if not origins:
        return app
    exposed = ["retry-after", "x-request-id", "x-should-retry", unread.HEADER]
    return CORSMiddleware(app, origins, ["GET", "POST", "DELETE"], allow_headers=["*"], expose_headers=exposed)


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    """The thread pool imports its parts on first use, and each codec builds its tables. No listener should wait."""
    await run_in_threadpool(_warm_encoders)
    yield


def _warm_encoders() -> None:
    encoders = [LiveEncoder(audio_format, PCM_RATE_HZ) for audio_format in Format]
    for encoder in (*encoders, LiveEncoder(Telephony.ULAW, PCM_RATE_HZ, 8000)):
        encoder.encode(np.zeros(PCM_RATE_HZ // 10, np.float32))
        encoder.finish()
