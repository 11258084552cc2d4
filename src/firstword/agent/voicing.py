"""Tells a vowel from a hum or a cough, which a voice detector takes for speech too.

A cough has no steady pitch, and a hum has next to nothing above its nasal resonance.
"""

import numpy as np
from numpy.typing import NDArray

from firstword.core.recognition import HEARING_RATE_HZ
from firstword.core.speech import Samples

FRAME = 512
_POINTS = 2 * FRAME
_WINDOW = np.hanning(FRAME).astype(np.float32)
_WINDOW_CORRELATION = np.fft.irfft(np.abs(np.fft.rfft(_WINDOW, _POINTS)) ** 2)
_HZ = np.fft.rfftfreq(_POINTS, 1 / HEARING_RATE_HZ)
# Inside a telephone's band, so that the answer does not depend on the line.
_LOW, _HIGH = (_HZ >= 200) & (_HZ < 550), (_HZ >= 550) & (_HZ < 3400)
_PITCH_LAGS = slice(HEARING_RATE_HZ // 450, HEARING_RATE_HZ // 70)
_LEAST_PERIODICITY = 0.5
_LEAST_HIGH_SHARE = 0.03
_NOISE_MARGIN, _NOISE_MEMORY = 2.0, 0.9


class Voicing:
    def __init__(self) -> None:
        self._noise = np.zeros(len(_HZ))

    def learn_noise(self, frame: Samples) -> None:
        self._noise += (1 - _NOISE_MEMORY) * (_power(frame) - self._noise)

    def is_vowel(self, frame: Samples) -> bool:
        power = np.maximum(_power(frame) - _NOISE_MARGIN * self._noise, 0) * (_HZ < 3400)
        high = power[_HIGH].sum() - self._noise[_HIGH].sum() / 2
        if high <= _LEAST_HIGH_SHARE * power[_LOW].sum():
            return False
        correlation = np.fft.irfft(power)[: _PITCH_LAGS.stop] / _WINDOW_CORRELATION[: _PITCH_LAGS.stop]
        return bool(correlation[_PITCH_LAGS].max() > _LEAST_PERIODICITY * correlation[0])


def _power(frame: Samples) -> NDArray[np.float64]:
    return np.abs(np.fft.rfft((frame - frame.mean()) * _WINDOW, _POINTS)).astype(np.float64) ** 2
