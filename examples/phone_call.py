"""Answers a phone call's media stream in Twilio's format. It greets the caller, and a key press interrupts it.

pip install websockets
python phone_call.py 8765

Put it behind a TLS proxy, and answer calls with <Connect><Stream url="wss://HOST/"/></Connect>.
It does not check who connects.
"""

import asyncio
import json
import os
import sys

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8880")
KEY = os.environ.get("FIRSTWORD_API_KEY", "unused")


async def say(call, stream_sid, text):
    async def send(event, **fields):
        await call.send(json.dumps({"event": event, "streamSid": stream_sid, **fields}))

    await send("clear")  # The carrier may still hold some of the last reply.
    route = "/v1/text-to-speech/af_heart/stream-input?output_format=ulaw_8000"
    async with connect(URL.replace("http", "ws", 1) + route, additional_headers={"xi-api-key": KEY}) as speech:
        for piece in (" ", text, ""):
            await speech.send(json.dumps({"text": piece}))
        async for message in speech:
            # Both sides use base64 of 8 kHz mu-law, so the audio passes through untouched.
            if audio := json.loads(message).get("audio"):
                await send("media", media={"payload": audio})
    await send("mark", mark={"name": "said"})


async def answer(call):
    speaking = None
    try:
        async for message in call:
            event = json.loads(message)
            if event["event"] == "start":
                text = "The weather is very nice today. Press any key to go on."
            elif event["event"] == "dtmf":
                text = "Thank you for your help."
            else:
                continue
            if speaking:
                speaking.cancel()  # Closing its socket stops the server's work on it.
            speaking = asyncio.create_task(say(call, event["streamSid"], text))
    finally:
        if speaking:
            speaking.cancel()


async def main(port):
    async with serve(answer, "127.0.0.1", port) as server:
        print(f"Listening at ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


asyncio.run(main(int(sys.argv[1])))
