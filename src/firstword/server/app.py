"""The web application: the protocols joined to a speech service."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial

import numpy as np
from fastapi import Depends, FastAPI
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from firstword.audio.encode import LiveEncoder
from firstword.audio.formats import PCM_RATE_HZ, Format
from firstword.core.settings import Settings
from firstword.core.speech import SpeechService
from firstword.protocols.errors import handle_errors
from firstword.protocols.kokoro_fastapi import kokoro_fastapi_routes
from firstword.protocols.openai import openai_routes
from firstword.server.foresight import foresee_unread


def create_app(service: SpeechService, settings: Settings, warmed: Future[None]) -> FastAPI:
    """`warmed` completes when the service is ready. Until then `/health` says 503, and other requests wait."""
    app = FastAPI(title="Firstword", openapi_url=None, lifespan=_lifespan)
    handle_errors(app)

    async def wait_until_warm() -> None:
        if not warmed.done():
            await asyncio.wrap_future(warmed)
        warmed.result()

    for routes in (
        openai_routes(service, settings.max_input_chars, partial(foresee_unread, service)),
        kokoro_fastapi_routes(service, settings.max_input_chars),
    ):
        app.include_router(routes, dependencies=[Depends(wait_until_warm)])

    @app.get("/health")
    @app.head("/health")
    async def health() -> JSONResponse:
        if warmed.done() and not warmed.exception():
            return JSONResponse({"status": "healthy"})
        return JSONResponse({"status": "starting"}, 503, {"retry-after": "1"})

    return app


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    """The thread pool imports its parts on first use, and each codec builds its tables. No listener should wait."""
    await run_in_threadpool(_warm_encoders)
    yield


def _warm_encoders() -> None:
    for audio_format in Format:
        encoder = LiveEncoder(audio_format, PCM_RATE_HZ)
        encoder.encode(np.zeros(PCM_RATE_HZ // 10, np.float32))
        encoder.finish()
