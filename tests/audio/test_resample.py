import numpy as np
import pytest

from firstword.audio.resample import Resampler, resample


def tone(rate_hz):
    return np.sin(2 * np.pi * 440 * np.arange(rate_hz) / rate_hz).astype(np.float32) / 2


@pytest.mark.parametrize(("from_hz", "to_hz"), [(22050, 24000), (16000, 24000), (24000, 8000), (24000, 24000)])
def test_pitch_phase_and_length_are_kept(from_hz, to_hz):
    converted = resample(tone(from_hz), from_hz, to_hz)
    assert len(converted) == to_hz
    assert np.abs(converted - tone(to_hz))[200:-200].max() < 1e-3


def test_pieces_join_into_one_whole_pass_and_again_after_finishing():
    whole = resample(tone(22050), 22050, 24000)
    resampler = Resampler(22050, 24000)
    for cuts in ([0, 1, 2, 900, 901, 15000], [11025]):
        pieces = [resampler.push(piece) for piece in np.split(tone(22050), cuts)]
        np.testing.assert_allclose(np.concatenate([*pieces, resampler.finish()]), whole, atol=1e-6)
