"""What each protocol and format adds to first sound over raw PCM, and how early a stream of tokens is spoken.

First sound is taken from decoded audio, for a player that never runs dry. So it counts what a codec holds back, and
the silence that it puts first. Connections are open before the clock starts. Each round tries every way on one
sentence, in a new order, and each way is compared with raw PCM in the same round.
"""

import base64
import io
import json
import random
import re
import socket
import statistics
import threading
import time
from functools import partial

import av
import numpy as np
import soxr
from websockets.sync.client import connect
from wyoming.event import read_event, write_event
from wyoming.tts import Synthesize, SynthesizeVoice

from benchmarks import rig
from benchmarks.measures import RATE_HZ, first_sound_s

VOICE = "af_heart"
SHORT = [text for text in rig.SENTENCES if len(text.split()) == 6]
TOKENS_PER_S = 30
_HEADERLESS = {"pcm": "s16le", "ulaw": "mulaw", "alaw": "alaw"}
_TOKEN = re.compile(r" ?\w+|[^\w ]")
"""A word or a mark. Real tokens are often shorter, so real sentences take longer to arrive than these."""


def openai(client, name, text, events=False):
    body = {"input": text, "voice": VOICE, "response_format": name, "stream_format": "sse" if events else "audio"}
    yield
    with client.stream("POST", "/v1/audio/speech", json=body) as reply:
        if events:
            for line in filter(None, reply.raise_for_status().iter_lines()):
                yield base64.b64decode(json.loads(line.removeprefix("data: ")).get("audio", ""))
        else:
            yield from reply.raise_for_status().iter_bytes()


def elevenlabs(client, name, text, route="stream", voice=VOICE):
    yield
    with client.stream(
        "POST", f"/v1/text-to-speech/{voice}/{route}?output_format={name}", json={"text": text}
    ) as reply:
        if route == "stream":
            yield from reply.raise_for_status().iter_bytes()
        else:
            for line in reply.raise_for_status().iter_lines():
                yield base64.b64decode(json.loads(line)["audio_base64"])


def elevenlabs_socket(client, name, text, route):
    """The text goes in the message that opens the context, so the time includes opening it."""
    with open_socket(client, route, name) as connection:
        yield
        connection.send(json.dumps({"text": text, "context_id": "a", "flush": True}))
        connection.send(json.dumps({"text": "", "close_socket": True}))
        yield from audio_from(connection)


def wyoming(port, name, text):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rwb") as file:
        yield
        write_event(Synthesize(text, SynthesizeVoice(name=VOICE)).event(), file)
        while (event := read_event(file)).type != "audio-stop":
            yield event.payload or b""


def open_socket(client, route, name):
    address = f"ws://127.0.0.1:{client.base_url.port}/v1/text-to-speech/{VOICE}/{route}?output_format={name}"
    return connect(address, proxy=None, max_queue=None)


def audio_from(connection):
    for message in connection:
        yield base64.b64decode(json.loads(message)["audio"] or "")


def ways(client, wyoming_port):
    """Each is a label, a format, and a generator that yields once when it is ready and then yields the audio."""
    for name in ("pcm", "wav", "flac", "opus", "mp3", "aac"):
        yield "OpenAI", name, partial(openai, client)
    for name in ("pcm", "mp3"):
        yield "OpenAI SSE", name, partial(openai, client, events=True)
    for name in ("pcm_24000", "pcm_16000", "ulaw_8000", "alaw_8000", "opus_48000_64", "mp3_44100_128"):
        yield "ElevenLabs stream", name, partial(elevenlabs, client)
    yield "ElevenLabs stream, vendor's voice id", "pcm_24000", partial(elevenlabs, client, voice="x" * 20)
    yield "ElevenLabs with-timestamps", "pcm_24000", partial(elevenlabs, client, route="stream/with-timestamps")
    for route, mp3 in (("stream-input", "mp3_44100_128"), ("multi-stream-input", "mp3_22050_32")):
        for name in ("pcm_24000", "ulaw_8000", mp3):
            yield f"ElevenLabs {route}", name, partial(elevenlabs_socket, client, route=route)
    yield "Wyoming", "pcm", partial(wyoming, wyoming_port)


def decode(data, name):
    """The samples at 24 kHz, and the length of the codec's frame. Nothing, if the data has no whole frame yet."""
    kind, rate_hz, *_ = (*name.split("_"), str(RATE_HZ))
    demuxer = _HEADERLESS.get(kind) or {"opus": "ogg"}.get(kind, kind)
    frames = []
    try:
        with av.open(
            io.BytesIO(data), format=demuxer, options={"sample_rate": rate_hz} if kind in _HEADERLESS else {}
        ) as file:
            for frame in file.decode(audio=0):
                frames.append(frame)
    except av.FFmpegError:
        pass
    if not frames:
        return np.zeros(0), 0.0
    samples, rate_hz = np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate
    frame_s = 0.0 if kind in (*_HEADERLESS, "wav") else max(frame.samples for frame in frames) / rate_hz
    return soxr.resample(samples.astype(np.float32), rate_hz, RATE_HZ), frame_s


def listen(pieces, name, began_s):
    """First sound, and the codec's frame. Decoding waits until the end, so that it takes no time from the server."""
    arrivals = [(time.perf_counter() - began_s, piece) for piece in pieces if piece]
    data = [piece for _, piece in arrivals]
    samples, frame_s = decode(b"".join(data), name)
    # Beyond the first second the player has far more in hand than it needs.
    lengths = []
    while len(lengths) < len(data) - 1 and (not lengths or lengths[-1] < RATE_HZ):
        lengths.append(len(decode(b"".join(data[: len(lengths) + 1]), name)[0]))
    chunks = np.split(samples, lengths)
    return first_sound_s([time_s for time_s, _ in arrivals[: len(chunks)]], chunks), frame_s


def compare(client, wyoming_port, budget_s):
    every = list(ways(client, wyoming_port))
    results, order, stop_s = [[] for _ in every], random.Random(0), time.monotonic() + budget_s
    while not results[0] or time.monotonic() < stop_s:
        text = SHORT[len(results[0]) % len(SHORT)]
        for index in order.sample(range(len(every)), len(every)):
            _, name, speak = every[index]
            next(pieces := speak(name, text))
            results[index].append(listen(pieces, name, time.perf_counter()))
    print(f"Medians of {len(results[0])} rounds, in ms.")
    print("| Protocol | Format | First sound | Added | Codec's frame | Added beyond it |")
    for (label, name, _), runs in zip(every, results, strict=True):
        first_ms, frame_ms = statistics.median(first_s for first_s, _ in runs) * 1000, runs[0][1] * 1000
        added_ms = statistics.median(own[0] - raw[0] for own, raw in zip(runs, results[0], strict=True)) * 1000
        print(f"| {label} | {name} | {first_ms:.0f} | {added_ms:.0f} | {frame_ms:.0f} | {added_ms - frame_ms:.0f} |")


def type_out(connection, tokens, began_s):
    for count, token in enumerate(tokens):
        time.sleep(max(0, began_s + count / TOKENS_PER_S - time.perf_counter()))
        connection.send(json.dumps({"text": token, "context_id": "a"}))
    connection.send(json.dumps({"text": "", "context_id": "a", "flush": True, "close_socket": True}))


def race(client, each):
    print(f"\nAt {TOKENS_PER_S} tokens a second, in ms from the first token. Each sentence has an earlier clause.")
    print(
        "| Socket | Words | Tokens in first clause | Clause has arrived | First sound | Sentence has arrived | Early |"
    )
    for words in (14, 30):
        texts = [text for text in rig.SENTENCES if len(text.split()) == words and re.search(r"[,;:] ", text)][:each]
        for number, text in enumerate(texts):
            route, tokens = ("stream-input", "multi-stream-input")[number % 2], _TOKEN.findall(text)
            with open_socket(client, route, "pcm_24000") as connection:
                connection.send(json.dumps({"text": " ", "context_id": "a"}))
                typist = threading.Thread(target=type_out, args=[connection, tokens, began_s := time.perf_counter()])
                typist.start()
                first_s, _ = listen(audio_from(connection), "pcm", began_s)
                typist.join()
            clause = next(count for count, token in enumerate(tokens) if token in ",;:")
            clause_s, whole_s = clause / TOKENS_PER_S, (len(tokens) - 1) / TOKENS_PER_S
            times = " | ".join(f"{time_s * 1000:.0f}" for time_s in (clause_s, first_s, whole_s))
            early = "yes" if first_s < whole_s else "no"
            print(f"| {route} | {words} | {clause + 1} of {len(tokens)} | {times} | {early} |")


def answer(connection, text):
    connection.send(json.dumps({"text": text, "context_id": "new", "flush": True, "close_context": True}))
    for message in map(json.loads, connection):
        if message["contextId"] == "new":
            if message["isFinal"]:
                return
            yield base64.b64decode(message["audio"])


def interrupt(client, each):
    """The long reply is flushed and closed once, so the server cannot know that nobody is listening to it."""
    long_reply = {"text": " ".join(rig.SENTENCES), "context_id": "old", "flush": True, "close_context": True}
    firsts_s = {False: [], True: []}
    for text in SHORT[:each]:
        for interrupting, runs in firsts_s.items():
            with open_socket(client, "multi-stream-input", "pcm_24000") as connection:
                if interrupting:
                    connection.send(json.dumps(long_reply))
                    connection.recv()
                time.sleep(0.5)
                runs.append(listen(answer(connection, text), "pcm", time.perf_counter())[0])
    alone_ms, after_ms = (statistics.median(runs) * 1000 for runs in firsts_s.values())
    print(f"\nFirst sound is {after_ms:.0f} ms when it interrupts a long reply 0.5 s in, and {alone_ms:.0f} ms alone.")


def main():
    parser = rig.arguments(__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="after which no further round begins")
    parser.add_argument("--each", type=int, default=6, help="sentences of each length, for tokens and for interrupting")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        wyoming_port = probe.getsockname()[1]
    with rig.firstword(options, "--wyoming-port", wyoming_port, "--no-wyoming-discovery") as (client, _):
        compare(client, wyoming_port, options.seconds)
        race(client, options.each)
        interrupt(client, options.each)


if __name__ == "__main__":
    main()
