"""An LLM's reply, spoken while it is still being written. The LLM is any server with OpenAI's chat API.

pip install openai websockets
export LLM_URL=http://127.0.0.1:11434/v1 LLM_MODEL=llama3.2
python llm_stream.py "Why is the sky blue?" | aplay -f S16_LE -r 24000
"""

import asyncio
import base64
import json
import os
import sys

from openai import AsyncOpenAI
from websockets.asyncio.client import connect

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8880")
KEY = os.environ.get("FIRSTWORD_API_KEY", "unused")


async def send_tokens(socket, question):
    async with AsyncOpenAI(base_url=os.environ["LLM_URL"], api_key=os.environ.get("LLM_API_KEY", "unused")) as llm:
        reply = await llm.chat.completions.create(
            model=os.environ["LLM_MODEL"], messages=[{"role": "user", "content": question}], stream=True
        )
        await socket.send(json.dumps({"text": " "}))
        async for chunk in reply:
            # Tokens go as they come: the server finds the phrases. An empty one would end the text.
            if chunk.choices and (token := chunk.choices[0].delta.content):
                await socket.send(json.dumps({"text": token}))
    await socket.send(json.dumps({"text": ""}))


async def play(socket):
    async for message in socket:
        if audio := json.loads(message).get("audio"):
            # In a thread, so that a full pipe to the player does not hold up the tokens.
            await asyncio.to_thread(sys.stdout.buffer.write, base64.b64decode(audio))
            await asyncio.to_thread(sys.stdout.buffer.flush)


async def main(question):
    route = "/v1/text-to-speech/af_heart/stream-input?output_format=pcm_24000&inactivity_timeout=180"
    async with connect(URL.replace("http", "ws", 1) + route, additional_headers={"xi-api-key": KEY}) as socket:
        await asyncio.gather(send_tokens(socket, question), play(socket))


asyncio.run(main(sys.argv[1]))
