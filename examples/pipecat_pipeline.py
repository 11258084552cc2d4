"""Firstword as the voice of a Pipecat pipeline. In an agent, `tts` goes between the LLM and the transport's output.

pip install pipecat-ai
python pipecat_pipeline.py | aplay -f S16_LE -r 24000
"""

import asyncio
import os
import sys

from pipecat.frames.frames import EndFrame, TTSAudioRawFrame, TTSSpeakFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.elevenlabs.tts import ElevenLabsTTSService
from pipecat.workers.runner import WorkerRunner

URL = os.environ.get("FIRSTWORD_URL", "http://127.0.0.1:8880")
KEY = os.environ.get("FIRSTWORD_API_KEY", "unused")


class Output(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, TTSAudioRawFrame):
            sys.stdout.buffer.write(frame.audio)
            sys.stdout.buffer.flush()
        await self.push_frame(frame, direction)


async def main():
    tts = ElevenLabsTTSService(
        url=URL.replace("http", "ws", 1),
        api_key=KEY,
        settings=ElevenLabsTTSService.Settings(voice="af_heart"),
        stop_frame_timeout_s=30,  # Pipecat otherwise gives a reply up after 3 s without audio.
    )
    worker = PipelineWorker(Pipeline([tts, Output()]))
    await worker.queue_frames([TTSSpeakFrame("The weather is very nice today."), EndFrame()])
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


asyncio.run(main())
