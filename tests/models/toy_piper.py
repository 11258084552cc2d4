"""A tiny model laid out as Piper's are. It hums a steady tone, so pitch, length and clicks are easy to check."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HOP = 256
CYCLES_A_FRAME = 4
FRAMES_AN_ID = 2
SYMBOLS = "_^$ !,.:;?abcdefghijklmnopqrstuvwxyzæðŋɐɑɒɔəɚɛɜɡɪɹɾʃʊʌʒʔθᵻˈˌː"


def pitch_hz(rate_hz):
    return rate_hz * CYCLES_A_FRAME / HOP


def write_voice(folder, name, *, rate_hz=16_000, speakers=(), durations=True, **config):
    """Speaker n hums n + 1 times as loud as the first. Without `durations`, the graph has none to give."""
    constants = {
        "one": np.array([1]),
        "ones": np.array([1, 1]),
        "frames_an_id": np.float32(FRAMES_AN_ID),
        "table": np.ones(len(SYMBOLS), np.float32),
        "smooth": np.full((1, 1, 3), 0.1 / 3, np.float32),
        "tone": np.cos(2 * np.pi * CYCLES_A_FRAME * np.arange(HOP) / HOP).astype(np.float32).reshape(1, 1, HOP),
        "loudness": np.arange(max(1, len(speakers)), dtype=np.float32) * 0.1,
        "first_speaker": np.array([0]),
    }
    node = helper.make_node
    nodes = [
        node("Gather", ["table", "input"], ["each"]),
        node("Gather", ["scales", "one"], ["length_scale"]),
        node("Mul", ["each", "frames_an_id"], ["usual"]),
        node("Mul", ["usual", "length_scale"], ["scaled"]),
        node("Ceil" if durations else "Round", ["scaled"], ["frames"]),
        node("ReduceSum", ["frames", "one"], ["total"], keepdims=0),
        node("Cast", ["total"], ["count"], to=TensorProto.INT64),
        node("Concat", ["ones", "count"], ["shape"], axis=0),
        node("ConstantOfShape", ["shape"], ["latent"], value=numpy_helper.from_array(np.ones(1, np.float32))),
        node("Gather", ["loudness", "sid" if speakers else "first_speaker"], ["speaker"]),
        node("Conv", ["latent", "smooth"], ["level"], kernel_shape=[3], pads=[1, 1]),
        node("Add", ["level", "speaker"], ["voiced"]),
        node("ConvTranspose", ["voiced", "tone"], ["wave"], kernel_shape=[HOP], strides=[HOP]),
        node("Unsqueeze", ["wave", "one"], ["output"]),
    ]
    value = helper.make_tensor_value_info
    inputs = [
        value("input", TensorProto.INT64, [1, "ids"]),
        value("input_lengths", TensorProto.INT64, [1]),
        value("scales", TensorProto.FLOAT, [3]),
        *([value("sid", TensorProto.INT64, [1])] if speakers else []),
    ]
    weights = [numpy_helper.from_array(np.asarray(array), key) for key, array in constants.items()]
    graph = helper.make_graph(nodes, "toy", inputs, [value("output", TensorProto.FLOAT, None)], weights)
    path = folder / f"{name}.onnx"
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 15)]), path)
    settings = {
        "audio": {"sample_rate": rate_hz},
        "espeak": {"voice": "en-us"},
        "phoneme_id_map": {symbol: [number] for number, symbol in enumerate(SYMBOLS)},
        "num_speakers": max(1, len(speakers)),
        "speaker_id_map": {speaker: number for number, speaker in enumerate(speakers)},
    }
    (folder / f"{name}.onnx.json").write_text(json.dumps(settings | config))
    return path
