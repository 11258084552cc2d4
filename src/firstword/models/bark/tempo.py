"""Changes the speed of speech and keeps its pitch, for a model that has no speed of its own."""

import contextlib
import math

import av
import numpy as np

from firstword.core.speech import Samples


def at_speed(samples: Samples, rate_hz: int, speed: float) -> Samples:
    if speed == 1:
        return samples
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = rate_hz
    graph = av.filter.Graph()
    # The filter is at its best between a half and twice.
    halves = [graph.add("atempo", str(math.sqrt(speed))) for _ in range(2)]
    source = graph.add_abuffer(sample_rate=rate_hz, format="flt", layout="mono")
    graph.link_nodes(source, *halves, graph.add("abuffersink")).configure()
    graph.push(frame)
    graph.push(None)
    pieces = [samples[:0]]
    with contextlib.suppress(av.EOFError):
        while True:
            pieces.append(graph.pull().to_ndarray()[0])
    return np.concatenate(pieces)
