import numpy as np
import pytest

from firstword.audio.resample import PromptResampler, Resampler


def resample(samples, from_hz, to_hz):
    resampler = Resampler(from_hz, to_hz)
    return np.concatenate([resampler.push(samples), resampler.finish()])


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


@pytest.mark.parametrize(("from_hz", "to_hz"), [(24000, 8000), (16000, 8000), (22050, 24000), (24000, 44100)])
def test_live_audio_is_resampled_in_step_with_its_arrival(from_hz, to_hz):
    resampler, pieces = PromptResampler(from_hz, to_hz), []
    for count, piece in enumerate(np.split(tone(from_hz), 10), 1):
        pieces.append(resampler.push(piece))
        assert sum(map(len, pieces)) / to_hz > count / 10 - 0.003
    converted = np.concatenate([*pieces, resampler.finish()])
    assert len(converted) == to_hz
    assert np.abs(converted - tone(to_hz))[200:-200].max() < 1e-3


def test_live_audio_above_a_telephones_band_does_not_fold_into_it():
    hiss = np.sin(2 * np.pi * 4700 * np.arange(24000) / 24000).astype(np.float32)
    assert np.abs(PromptResampler(24000, 8000).push(hiss)[200:]).max() < 1e-3
