"""Firstword as the voice of a LiveKit agent. In an agent, pass `tts` to `AgentSession` and leave out `http_session`.

pip install livekit-plugins-elevenlabs
python livekit_tts.py | aplay -f S16_LE -r 24000
"""

import asyncio
import os
import sys

import aiohttp
from livekit.plugins import elevenlabs

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8880")
KEY = os.environ.get("FIRSTWORD_API_KEY", "unused")


async def main():
    async with aiohttp.ClientSession() as session:
        # The plugin's default is MP3, whose frames delay the first sound.
        tts = elevenlabs.TTS(
            base_url=f"{URL}/v1", api_key=KEY, voice_id="af_heart", encoding="pcm_24000", http_session=session
        )
        async with tts, tts.stream() as stream:
            for token in ("The weather", " is very", " nice today."):
                stream.push_text(token)
            stream.end_input()
            async for audio in stream:
                sys.stdout.buffer.write(audio.frame.data)
                sys.stdout.buffer.flush()


asyncio.run(main())
