"""The peer: a plain threaded OpenAI-style speech server (pcm only) around the kokoro-onnx package."""

import argparse
import contextlib
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from kokoro_onnx import Kokoro

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
EXPORTS = {"fp32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
DEFAULT_VOICE = "af_heart"


class Speaker:
    def __init__(self, export, voices_dir, threads, parallel):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        path = hf_hub_download(REPOSITORY, EXPORTS.get(export, export))
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._voices = {p.stem: np.fromfile(p, "<f4").reshape(-1, 1, 256) for p in voices_dir.glob("*.bin")}
        self._voices["alloy"] = self._voices[DEFAULT_VOICE]
        with tempfile.NamedTemporaryFile(suffix=".npz") as archive:
            # The package insists on an archive, but also takes a voice as an array, which saves unzipping it each time.
            np.savez(archive.name)
            self._kokoro = Kokoro.from_session(session, archive.name)
        self._phonemiser = threading.Lock()  # espeak has global state.
        self._rendering = threading.Semaphore(parallel)

    def speak(self, text, voice, speed):
        """The whole reply, since the package's own stream splits only past 510 phonemes, about 80 words."""
        style = self._voices[voice]
        with self._phonemiser:
            phonemes = self._kokoro.tokenizer.phonemize(text, "en-gb" if voice.startswith("b") else "en-us")
        with self._rendering:
            samples, _ = self._kokoro.create(phonemes, style, speed, is_phonemes=True)
        return (np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(200 if self.path == "/health" else 404, b"{}")

    def do_DELETE(self):
        self._send(404, b"{}")

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/audio/speech":
            return self._send(404, b"{}")
        try:
            body = json.loads(data)
            if body.get("response_format", "pcm") != "pcm":
                raise ValueError("only pcm is served")
            pcm = self.server.speaker.speak(body["input"], body.get("voice", DEFAULT_VOICE), body.get("speed", 1.0))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            return self._send(400, json.dumps({"error": {"message": repr(error)}}).encode())
        return self._send(200, pcm, "audio/pcm")

    def _send(self, status, data, kind="application/json"):
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_request(self, code="-", size="-"):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voices-dir", type=Path, required=True, help="Kokoro's voices, as <name>.bin")
    parser.add_argument("--export", choices=[*EXPORTS, *EXPORTS.values()], default="fp32")
    parser.add_argument("--threads", type=int, default=0, help="onnxruntime's intra-op threads; 0 lets it choose")
    parser.add_argument("--parallel", type=int, default=1, help="requests that render at once; the rest queue")
    parser.add_argument("--port", type=int, default=8881)
    options = parser.parse_args()
    if options.parallel < 1 or options.threads < 0:
        parser.error("--parallel must be at least 1, and --threads at least 0")
    if not (options.voices_dir / f"{DEFAULT_VOICE}.bin").is_file():
        parser.error(f"{options.voices_dir} has no {DEFAULT_VOICE}.bin")
    speaker = Speaker(options.export, options.voices_dir, options.threads, options.parallel)
    speaker.speak("Warming up.", DEFAULT_VOICE, 1.0)
    with Server(("127.0.0.1", options.port), Handler) as server, contextlib.suppress(KeyboardInterrupt):
        server.speaker = speaker
        server.serve_forever()


if __name__ == "__main__":
    main()
