import errno
import io
import wave

import numpy as np
import pytest

from firstword.audio.encode import Encoder, LiveEncoder
from firstword.audio.formats import Format
from firstword.audio.pcm import to_pcm16, wav_header
from tests.audio.decoding import decode, duration_s, stated_duration_s

# AAC in ADTS and live MP3 have no field for the codec's lead-in and padding, which are therefore heard as silence.
PADDING_S = {Format.AAC: 0.13, Format.MP3: 0.11}


def tone(seconds, rate_hz, level=0.5):
    return (level * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate_hz)) / rate_hz)).astype(np.float32)


def live(audio_format, pieces, rate_hz=24000):
    encoder = LiveEncoder(audio_format, rate_hz)
    return b"".join([*map(encoder.encode, pieces), encoder.finish()])


def finished(audio_format, samples, rate_hz=24000):
    file = io.BytesIO()
    with Encoder(file, audio_format, rate_hz) as encoder:
        encoder.write(samples)
    return file.getvalue()


@pytest.mark.parametrize("rate_hz", [16000, 22050, 24000])
@pytest.mark.parametrize("audio_format", Format)
def test_live_audio_keeps_its_length_pitch_and_level(audio_format, rate_hz):
    pieces = np.split(tone(2.37, rate_hz), [0, 1, 778, 778, 20001])
    samples, decoded_hz = decode(live(audio_format, pieces, rate_hz), audio_format)
    assert -0.001 < len(samples) / decoded_hz - 2.37 < PADDING_S.get(audio_format, 0.001)
    assert np.abs(np.fft.rfft(samples)).argmax() * decoded_hz / len(samples) == pytest.approx(440, abs=1)
    assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.08)


@pytest.mark.parametrize(
    ("audio_format", "held_ms"), [("pcm", 0), ("wav", 0), ("flac", 24), ("opus", 47), ("mp3", 72), ("aac", 86)]
)
def test_live_audio_is_held_back_only_by_the_codec(audio_format, held_ms):
    encoder, sent = LiveEncoder(Format(audio_format), 24000), b""
    for count in range(1, 8):
        sent += encoder.encode(tone(0.25, 24000))
        assert duration_s(sent, audio_format) >= count * 0.25 - held_ms / 1000


@pytest.mark.parametrize("audio_format", [Format.MP3, Format.OPUS, Format.FLAC, Format.WAV])
def test_a_finished_file_states_its_true_duration(audio_format):
    data = finished(audio_format, tone(2.37, 22050), 22050)
    assert duration_s(data, audio_format) == pytest.approx(2.37, abs=0.001)
    assert stated_duration_s(data) == pytest.approx(2.37, abs=0.01)


@pytest.mark.parametrize("audio_format", Format)
def test_a_few_samples_make_a_valid_stream(audio_format):
    assert 0 < duration_s(live(audio_format, [np.zeros(1200, np.float32)]), audio_format) < 0.2


@pytest.mark.parametrize("audio_format", [Format.WAV, Format.FLAC, Format.PCM])
def test_lossless_formats_hold_the_samples_and_nothing_else(audio_format):
    samples = tone(0.7, 24000)
    for data in (live(audio_format, np.array_split(samples, 9)), finished(audio_format, samples)):
        np.testing.assert_array_equal(decode(data, audio_format)[0] * 32768, to_pcm16(samples))


def test_samples_past_full_scale_saturate():
    loud = np.array([1.2, -1.2, 1.0, -1.0, 0.5, np.nan], np.float32)
    assert np.frombuffer(live(Format.PCM, [loud]), "<i2").tolist() == [32767, -32768, 32767, -32768, 16384, 0]


@pytest.mark.parametrize("audio_format", Format)
def test_a_full_disk_is_raised_once_and_prints_nothing(audio_format, capfd):
    class Full(io.BytesIO):
        def write(self, _data):
            raise OSError(errno.ENOSPC, "No space left")

        def seek(self, *_):
            raise OSError(errno.ENOSPC, "No space left")

    with pytest.raises(OSError, match="No space left"), Encoder(Full(), audio_format, 24000) as encoder:
        encoder.write(tone(5, 24000))
    assert capfd.readouterr().err == ""


def test_the_wav_header_is_the_standard_one():
    file = io.BytesIO()
    with wave.open(file, "wb") as reference:
        reference.setparams((1, 2, 22050, 0, "NONE", ""))
        reference.writeframes(to_pcm16(tone(0.1, 22050)).tobytes())
    assert finished(Format.WAV, tone(0.1, 22050), 22050) == file.getvalue()


def test_a_wav_too_long_for_its_size_fields_says_unknown():
    header = wav_header(24000, 5 << 30)
    assert header[4:8] == header[40:44] == b"\xff" * 4
