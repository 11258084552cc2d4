"""Reading back what the encoders wrote, with FFmpeg's decoders."""

import io

import av
import numpy as np


def decode(data, audio_format):
    """The samples, between -1 and 1, and their rate."""
    if audio_format == "pcm":
        return np.frombuffer(data, "<i2") / 32768, 24000
    with av.open(io.BytesIO(data)) as container:
        assert container.format.name == {"opus": "ogg"}.get(audio_format, audio_format)
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return samples / (32768 if samples.dtype == np.int16 else 1), frames[0].sample_rate


def duration_s(data, audio_format):
    samples, rate_hz = decode(data, audio_format)
    return len(samples) / rate_hz


def stated_duration_s(data):
    """What a player shows before it has decoded anything."""
    with av.open(io.BytesIO(data)) as container:
        return container.duration / av.time_base
