"""A bare client for the two sockets, and a decoder for every output format."""

import base64
import io
import json
import time
from contextlib import contextmanager

import av
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

SINGLE, MULTI = "stream-input", "multi-stream-input"
LONG = "This is one of a great many sentences in a long reply. " * 100
"""Six minutes of speech."""


class Talk:
    def __init__(self, socket):
        self.socket = socket
        self.id = socket.response.headers["x-request-id"]

    def send(self, text=None, context_id=None, **fields):
        self.socket.send(json.dumps({"text": text, "context_id": context_id, **fields}))

    def reply(self, text, context_id):
        """As Pipecat and LiveKit send one."""
        self.send(" ", context_id)
        self.send(text, context_id)
        self.send(context_id=context_id, flush=True)
        self.send(context_id=context_id, close_context=True)

    def next(self):
        return json.loads(self.socket.recv(60))

    def until(self, wanted):
        messages = [self.next()]
        while not wanted(messages[-1]):
            messages.append(self.next())
        return messages

    def until_final(self, context_id=None):
        return self.until(lambda message: message.get("isFinal") and message.get("contextId") == context_id)

    def until_said(self, word):
        messages = [self.next()]
        while word not in said(messages):
            messages.append(self.next())
        return messages

    def until_closed(self):
        """The messages and the close code."""
        messages = []
        try:
            while True:
                messages.append(self.next())
        except ConnectionClosed as closed:
            return messages, closed.rcvd and closed.rcvd.code


@contextmanager
def talking(http, route, voice="hum", headers=None, connection=None, **query):
    url = http.base_url.copy_with(
        scheme="ws", path=f"/v1/text-to-speech/{voice}/{route}", params={"output_format": "pcm_24000", **query}
    )
    options = {"proxy": None, "close_timeout": 1, "open_timeout": 60, "max_queue": None, **(connection or {})}
    with connect(str(url), additional_headers=headers, **options) as socket:
        yield Talk(socket)


def of(messages, context_id):
    return [message for message in messages if message["contextId"] == context_id]


def audio(messages):
    return b"".join(base64.b64decode(message.get("audio") or "") for message in messages)


def seconds(messages):
    return len(audio(messages)) / 48_000


def said(messages):
    alignments = (message.get("normalizedAlignment") for message in messages)
    return "".join(char for alignment in alignments if alignment for char in alignment["chars"])


def decode(data, output_format):
    """The samples, between -1 and 1, and the rate that the data or else the name states."""
    kind, rate_hz = output_format.split("_")[:2]
    raw = {"pcm": "s16le", "ulaw": "mulaw", "alaw": "alaw"}.get(kind)
    with av.open(io.BytesIO(data), format=raw, options={"sample_rate": rate_hz} if raw else {}) as container:
        assert container.format.name == (raw or {"opus": "ogg"}.get(kind, kind))
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return samples / (32768 if samples.dtype == np.int16 else 1), frames[0].sample_rate


def eventually(holds):
    deadline_s = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
