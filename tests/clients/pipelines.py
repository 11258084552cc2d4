"""A running Pipecat pipeline, with a tap where its transport would be."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
from pipecat.frames.frames import BotStoppedSpeakingFrame, EndFrame, ErrorFrame, TTSAudioRawFrame, TTSStoppedFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.workers.runner import WorkerRunner


class Tap(FrameProcessor):
    """Stands where a transport would, and keeps what goes by."""

    def __init__(self):
        super().__init__()
        self.frames = asyncio.Queue()

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        self.frames.put_nowait(frame)
        await self.push_frame(frame, direction)
        if isinstance(frame, TTSStoppedFrame):
            await self.push_frame(BotStoppedSpeakingFrame(), FrameDirection.UPSTREAM)

    async def until(self, kind):
        frames = [await self.frames.get()]
        while not isinstance(frames[-1], kind):
            frames.append(await self.frames.get())
        return frames


@asynccontextmanager
async def piped(services, after_the_tap=()):
    """Gives the worker, the tap, and a list that holds the pipeline's errors once it has ended."""
    first, tap, runner, errors = Tap(), Tap(), WorkerRunner(handle_sigint=False), []
    worker = PipelineWorker(Pipeline([first, *services, tap, *after_the_tap]))
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    try:
        yield worker, tap, errors
    except BaseException:
        await runner.cancel()
        await asyncio.wait([running], timeout=10)
        raise
    await worker.queue_frame(EndFrame())
    await running
    errors += [frame for frame in await first.until(EndFrame) if isinstance(frame, ErrorFrame)]


def audio_of(frames):
    sounds = [frame for frame in frames if isinstance(frame, TTSAudioRawFrame)]
    return np.frombuffer(b"".join(frame.audio for frame in sounds), "<i2"), sounds[0].sample_rate
