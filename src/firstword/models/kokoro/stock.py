"""Kokoro on its ONNX graph, a whole phrase at a time: for machines without the kernels, and as their reference."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from firstword.core.speech import Samples
from firstword.models.kokoro.calibration import Calibration
from firstword.models.kokoro.utterance import Plan, replay
from firstword.models.voice import Cores

_DURATIONS, _ENERGY = "/encoder/Clip_output_0", "/encoder/Reshape_1_output_0"
# The export's inverse transform is 1.5 times louder than the model that it came from, and clips on some voices.
_GAIN = np.float32(1 / 1.5)


class StockGraph:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Both would keep the memory of the longest phrase for good.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        outputs = [onnx.ValueInfoProto(name=name) for name in (_DURATIONS, _ENERGY)]
        # Protobuf merges messages that follow one another, which adds the outputs with no copy of the model in memory.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(shutil.copyfile(path, Path(folder) / "model.onnx"))
            with copy.open("ab") as file:
                file.write(onnx.ModelProto(graph=onnx.GraphProto(output=outputs)).SerializeToString())
            self._session = onnxruntime.InferenceSession(copy, options, providers=["CPUExecutionProvider"])

    def knows(self, table: Samples) -> bool:
        return False

    def plan(
        self,
        ids: Sequence[int],
        style: Samples,
        speed: float,
        cores: Cores,
        *,
        predict: bool,
        calibration: Calibration | None,
    ) -> Plan:
        feed = {"input_ids": np.array([ids]), "style": style[None], "speed": np.array([speed], np.float32)}
        wave, durations, energy = (output[0] for output in self._session.run(None, feed))
        return Plan(durations.astype(int).tolist(), energy, lambda first, _: replay(wave * _GAIN, first))
