"""Kokoro-FastAPI's `/dev` routes: text to phonemes, and phonemes to speech."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from firstword.audio.formats import PCM_RATE_HZ, Format
from firstword.core.speech import SpeechOptions, SpeechService
from firstword.protocols.body import Body, Name, VoiceName, check_text, read_body
from firstword.protocols.replies import FileReply


class PhonemizeBody(Body):
    text: str
    language: Name = ""
    voice: VoiceName = ""


class PhonemesBody(Body):
    phonemes: str
    voice: VoiceName = ""


def kokoro_fastapi_routes(service: SpeechService, max_input_chars: int) -> APIRouter:
    router = APIRouter(prefix="/dev")

    @router.post("/phonemize")
    async def phonemize(request: Request) -> dict[str, object]:
        body = await read_body(request, PhonemizeBody, max_input_chars)
        check_text(body.text, "text", max_input_chars)
        options = SpeechOptions(voice=body.voice or None, language=body.language or None)
        reading = await run_in_threadpool(service.read, body.text, options)
        return {"phonemes": reading.phonemes, "tokens": reading.tokens, "spoken": reading.spoken}

    @router.post("/generate_from_phonemes")
    async def generate_from_phonemes(request: Request) -> Response:
        body = await read_body(request, PhonemesBody, max_input_chars)
        check_text(body.phonemes, "phonemes", max_input_chars)
        stream = await run_in_threadpool(service.speak_phonemes, body.phonemes, SpeechOptions(voice=body.voice or None))
        return FileReply(stream, Format.WAV, PCM_RATE_HZ)

    return router
