"""Kokoro and its voices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from firstword.core.errors import InvalidRequestError, quoted
from firstword.models.device import DeviceSetting
from firstword.models.kokoro import kernels, weights
from firstword.models.kokoro.batched.phrase import Phrase
from firstword.models.kokoro.calibration import Calibration
from firstword.models.kokoro.features import Floats
from firstword.models.kokoro.utterance import RATE_HZ, KokoroUtterance, Plan
from firstword.models.voice import Cores, Lane

_PADDING_ID = 0


class Graph(Protocol):
    def knows(self, table: Floats) -> bool:
        """Whether this voice's statistics can be predicted."""

    def plan(
        self,
        ids: Sequence[int],
        style: Floats,
        speed: float,
        cores: Cores,
        *,
        predict: bool,
        calibration: Calibration | None,
    ) -> Plan: ...


class Kokoro:
    def __init__(
        self,
        onnx_path: Path,
        vocabulary: dict[str, int],
        *,
        kernel: str,
        threads: int,
        exact: bool,
        device: DeviceSetting = "cpu",
    ) -> None:
        self.kernel, self.device = kernels.choose_with_device(kernel, device)
        weights.verify(onnx_path)
        self._graph: Graph
        if self.kernel in kernels.TORCH:
            from firstword.models.kokoro.batched.loading import load_runner

            self._graph = load_runner(onnx_path, self.device, threads, plain=self.kernel == kernels.PLAIN_TORCH)
        elif self.kernel == kernels.STOCK:
            from firstword.models.kokoro.stock import StockGraph

            self._graph = StockGraph(onnx_path, threads)
        else:
            from firstword.models.kokoro.streaming import StreamingGraph

            self._graph = StreamingGraph(onnx_path, self.kernel, threads)
        self._vocabulary, self._exact = vocabulary, exact

    def voice(
        self, parts: Sequence[tuple[Floats, float]], language: str, calibration: Calibration | None = None
    ) -> "KokoroVoice":
        """Each part is a style table and its share. Subtracting a voice leads outside all that was fitted."""
        known = calibration is not None or all(share > 0 and self._graph.knows(table) for table, share in parts)
        return KokoroVoice(
            graph=self._graph,
            vocabulary=self._vocabulary,
            styles=np.sum([table * np.float32(share) for table, share in parts], axis=0),
            language=language,
            predicted=known and not self._exact and self.kernel != kernels.STOCK,
            calibration=calibration,
            pausable=self.kernel in kernels.NATIVE,
            lane="gpu" if self.kernel in kernels.TORCH else "cpu",
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class KokoroVoice:
    graph: Graph
    vocabulary: Mapping[str, int]
    styles: Floats
    language: str
    predicted: bool
    calibration: Calibration | None
    pausable: bool
    lane: Lane
    model: str = "kokoro"
    rate_hz: int = RATE_HZ
    max_phonemes: int = 510

    def ids(self, phonemes: str) -> list[int]:
        if unknown := [symbol for symbol in phonemes if symbol not in self.vocabulary]:
            raise InvalidRequestError(f"Kokoro has no phoneme {quoted(unknown[0])}", param="phonemes")
        return [self.vocabulary[symbol] for symbol in phonemes]

    def utter(self, phonemes: str, speed: float, cores: Cores) -> KokoroUtterance:
        ids, style = self._inputs(phonemes)
        return KokoroUtterance(
            self.graph.plan(ids, style, speed, cores, predict=self.predicted, calibration=self.calibration)
        )

    def phrase(self, phonemes: str, speed: float) -> Phrase:
        """For the graph of the "gpu" lane, which opens many at once."""
        return Phrase(*self._inputs(phonemes), speed, self.predicted, self.calibration)

    def _inputs(self, phonemes: str) -> tuple[list[int], Floats]:
        return [_PADDING_ID, *self.ids(phonemes), _PADDING_ID], self.styles[len(phonemes) - 1]
