"""Speech from the OpenAI SDK, played as it arrives.

pip install openai
python openai_sdk.py | aplay -f S16_LE -r 24000
"""

import os
import sys

from openai import OpenAI

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8880")
KEY = os.environ.get("FIRSTWORD_API_KEY", "unused")

client = OpenAI(base_url=f"{URL}/v1", api_key=KEY)
with client.audio.speech.with_streaming_response.create(
    model="tts-1", voice="alloy", input="The weather is very nice today.", response_format="pcm"
) as reply:
    for data in reply.iter_bytes():
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
