"""Kokoro and its voices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from firstword.core.errors import InvalidRequestError, quoted
from firstword.models.kokoro import kernels, weights
from firstword.models.kokoro.features import Floats
from firstword.models.kokoro.utterance import RATE_HZ, KokoroUtterance, Plan
from firstword.models.voice import Cores

_PADDING_ID = 0


class Graph(Protocol):
    def knows(self, table: Floats) -> bool:
        """Whether this voice's statistics can be predicted."""

    def plan(self, ids: Sequence[int], style: Floats, speed: float, cores: Cores, *, predict: bool) -> Plan: ...


class Kokoro:
    def __init__(self, onnx_path: Path, vocabulary: dict[str, int], *, kernel: str, threads: int, exact: bool) -> None:
        self.kernel = kernels.choose(kernel)
        weights.verify(onnx_path)
        self._graph: Graph
        if self.kernel == kernels.STOCK:
            from firstword.models.kokoro.stock import StockGraph

            self._graph = StockGraph(onnx_path, threads)
        else:
            from firstword.models.kokoro.streaming import StreamingGraph

            self._graph = StreamingGraph(onnx_path, self.kernel, threads)
        self._vocabulary, self._exact = vocabulary, exact

    def voice(self, parts: Sequence[tuple[Floats, float]], language: str) -> "KokoroVoice":
        """Each part is a style table and its share. Subtracting a voice leads outside all that was fitted."""
        predicted = not self._exact and all(share > 0 and self._graph.knows(table) for table, share in parts)
        return KokoroVoice(
            graph=self._graph,
            vocabulary=self._vocabulary,
            styles=np.sum([table * np.float32(share) for table, share in parts], axis=0),
            language=language,
            predicted=predicted,
            pausable=self.kernel != kernels.STOCK,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class KokoroVoice:
    graph: Graph
    vocabulary: Mapping[str, int]
    styles: Floats
    language: str
    predicted: bool
    pausable: bool
    model: str = "kokoro"
    rate_hz: int = RATE_HZ
    max_phonemes: int = 510

    def ids(self, phonemes: str) -> list[int]:
        if unknown := [symbol for symbol in phonemes if symbol not in self.vocabulary]:
            raise InvalidRequestError(f"Kokoro has no phoneme {quoted(unknown[0])}", param="phonemes")
        return [self.vocabulary[symbol] for symbol in phonemes]

    def utter(self, phonemes: str, speed: float, cores: Cores) -> KokoroUtterance:
        ids = [_PADDING_ID, *self.ids(phonemes), _PADDING_ID]
        return KokoroUtterance(
            self.graph.plan(ids, self.styles[len(phonemes) - 1], speed, cores, predict=self.predicted)
        )
