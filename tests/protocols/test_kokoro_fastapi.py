import io
import wave

import numpy as np
import pytest

from tests.server.live import QUICK_VOICE


@pytest.mark.parametrize("voice", ["af_heart", QUICK_VOICE])
def test_phonemes_become_a_24_khz_wav_with_true_sizes(http, voice):
    reply = http.post("/dev/generate_from_phonemes", json={"phonemes": "ɡˈʊd mˈɔɹnɪŋ.", "voice": voice})
    assert reply.headers["content-type"] == "audio/wav"
    with wave.open(io.BytesIO(reply.content)) as file:
        assert file.getparams()[:4] == (1, 2, 24000, (len(reply.content) - 44) / 2)
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
    assert 0.4 < len(samples) / 24000 < 2
    assert samples.std() > 0.02


def test_phonemize_gives_the_words_their_phonemes_and_ids(http):
    reading = http.post("/dev/phonemize", json={"text": "It costs $2.", "language": "a"}).json()
    assert reading["spoken"].lower() == "it costs two dollars."
    assert "dˈɑləɹz" in reading["phonemes"]
    assert len(reading["tokens"]) == len(reading["phonemes"])


def test_phonemize_follows_the_language_or_the_voice(http):
    american, british, emma = (
        http.post("/dev/phonemize", json={"text": "tomato", **fields}).json()["phonemes"]
        for fields in ({}, {"language": "b"}, {"voice": "bf_emma"})
    )
    assert american != british == emma
