import re
import signal
from pathlib import Path

import httpx

from firstword.models.kokoro import kernels
from firstword.server.listen import listen
from tests.audio.decoding import duration_s


def test_serve_reports_its_kernel_speaks_and_stops_quietly(start, quick_voice):
    process = start("serve", "--port", "0", "--max-input-chars", "10", "--aliases", f"host={quick_voice}", text=True)
    log = ""
    while "Ready at" not in log:
        log += (line := process.stderr.readline())
        assert line, log
    assert f"kernel path: {kernels.available()[0]}" in log
    with httpx.Client(base_url=re.search(r"Ready at (\S+)", log)[1], timeout=60, trust_env=False) as http:
        assert duration_s(http.post("/v1/audio/speech", json={"input": "Hi.", "voice": "host"}).content, "mp3") > 0.2
        assert http.get("/health").status_code == 200
        assert http.post("/v1/audio/speech", json={"input": "Eleven long"}).status_code == 400
    process.terminate()
    assert (process.stderr.read(), process.wait()) == ("", -signal.SIGTERM)


def test_a_taken_port_is_one_line_before_any_model_is_looked_for(run):
    with listen("127.0.0.1", 0) as taken:
        result = run("serve", "--port", taken.getsockname()[1], "--voices-dir", "nowhere")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "Address already in use" in result.err


def test_a_damaged_default_voice_is_named(run):
    Path("af_broken.bin").write_bytes(b"short")
    result = run("serve", "--port", "0", "--voices-dir", ".", "--default-voice", "af_broken")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "af_broken.bin" in result.err
