"""The wyoming package, used in the order in which Home Assistant's integration uses it."""

import asyncio

import numpy as np
import pytest
from wyoming.audio import AudioChunk, AudioStart
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from tests.clients.listening import FIRST, SECOND, assert_heard
from tests.server.live import QUICK_VOICE, serving


@pytest.fixture(scope="module")
def client(engine):
    """The server has a key, which Wyoming has no way to send."""
    with serving(engine, wyoming_port=0, wyoming_discovery=False, api_key="secret") as http:
        yield lambda: AsyncTcpClient("127.0.0.1", http.wyoming_port, read_timeout=120)


async def read_until(client, last_type):
    events = [await client.read_event()]
    while events[-1].type != last_type:
        events.append(await client.read_event())
    return events


def audio_of(events):
    start, *chunks, stop = events
    start, chunks = AudioStart.from_event(start), [AudioChunk.from_event(event) for event in chunks]
    assert stop.type == "audio-stop"
    assert {(each.rate, each.width, each.channels) for each in [start, *chunks]} == {(start.rate, 2, 1)}
    samples = np.frombuffer(b"".join(chunk.audio for chunk in chunks), "<i2")
    assert stop.data["timestamp"] == 1000 * len(samples) // start.rate
    return samples, start.rate


def test_the_description_offers_streaming_and_voices_by_language(client):
    async def describe():
        async with client() as connection:
            await connection.write_event(Describe().event())
            return Info.from_event(await connection.read_event())

    [program] = asyncio.run(describe()).tts
    languages = {voice.name: voice.languages for voice in program.voices if voice.installed}
    assert (program.name, program.installed, program.supports_synthesize_streaming) == ("Firstword", True, True)
    assert (languages["af_heart"], languages["bf_emma"], languages["ef_dora"]) == (["en-US"], ["en-GB"], ["es"])


@pytest.mark.parametrize(("voice", "rate_hz"), [(None, 24000), (SynthesizeVoice(name=QUICK_VOICE), 22050)])
def test_a_whole_text_is_spoken_at_its_voices_rate(client, voice, rate_hz):
    async def speak():
        async with client() as connection:
            await connection.write_event(Synthesize(FIRST, voice).event())
            return await read_until(connection, "audio-stop")

    samples, stated_hz = audio_of(asyncio.run(speak()))
    assert stated_hz == rate_hz
    assert_heard(samples, rate_hz, FIRST)


def test_streamed_text_is_spoken_before_it_ends_and_only_once(client):
    async def speak():
        async with client() as connection:
            await connection.write_event(SynthesizeStart().event())
            await connection.write_event(SynthesizeChunk(f"{FIRST} ").event())
            events = await read_until(connection, "audio-chunk")
            for piece in (SECOND[:9], SECOND[9:]):
                await connection.write_event(SynthesizeChunk(piece).event())
            await connection.write_event(Synthesize(f"{FIRST} {SECOND}").event())
            await connection.write_event(SynthesizeStop().event())
            return events + await read_until(connection, "synthesize-stopped")

    assert_heard(*audio_of(asyncio.run(speak())[:-1]), f"{FIRST} {SECOND}")
