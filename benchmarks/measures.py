"""How near two renderings are, and when a listener first hears one. All audio is at 24 kHz."""

import numpy as np

RATE_HZ = 24_000
_FFT, _BANDS, _FLOOR_DB = 1024, 80, 60
_COARSE_HOP, _FINE_HOP = 240, 30


def sounding(samples):
    """The slice from the first sound to the last. A sound lasts 30 ms, within 30 dB of the loudest 10 ms."""
    step = RATE_HZ // 100
    energy = np.r_[0, np.cumsum(np.r_[samples.astype(float) ** 2, np.zeros(step - 1)])]
    power = energy[step:] - energy[:-step]
    loud = power > 0.03**2 * power.max()
    lasting = np.lib.stride_tricks.sliding_window_view(loud, 3 * step + 1)[:, ::step].all(axis=1)
    return slice(int(lasting.argmax()), len(lasting) - 1 - int(lasting[::-1].argmax()))


def first_sound_s(times_s, chunks):
    """For a player that starts as early as it can without ever running dry, given when each chunk arrived."""
    starts_s = np.cumsum([0, *map(len, chunks[:-1])]) / RATE_HZ
    return float(np.max(np.array(times_s) - starts_s)) + sounding(np.concatenate(chunks)).start / RATE_HZ


def distance_db(reference, candidate):
    """The mean log-mel difference over the reference's sounding bands, along the best alignment in time."""
    wanted, got = _log_mel(reference, _COARSE_HOP), _log_mel(candidate, _FINE_HOP)
    tempo = _COARSE_HOP // _FINE_HOP
    slowest, fastest, slack = tempo // 2, tempo * 2, 10 * tempo
    counted = wanted > wanted.min()
    best = np.full(len(got), np.inf)
    best[:slack] = 0
    for frame, bands in zip(wanted, counted, strict=True):
        ends = best + np.abs(got - frame) @ bands.astype(np.float32)
        earlier = np.lib.stride_tricks.sliding_window_view(np.r_[np.full(fastest, np.inf), ends], fastest - slowest + 1)
        best = earlier[: len(got)].min(axis=1)
    return float(ends[-slack:].min() / counted.sum())


def _log_mel(samples, hop):
    speech = samples[sounding(samples)]
    padded = np.pad(speech / speech.std(), _FFT // 2)
    power = np.abs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::hop] * np.hanning(_FFT))) ** 2
    corners_hz = np.geomspace(700, 700 + RATE_HZ / 2, _BANDS + 2) - 700
    bins_hz = np.fft.rfftfreq(_FFT, 1 / RATE_HZ)
    triangles = np.array([np.interp(bins_hz, corners_hz[band : band + 3], [0, 1, 0]) for band in range(_BANDS)])
    level_db = 10 * np.log10(power @ triangles.T + 1e-12)
    return level_db.clip(level_db.max() - _FLOOR_DB).astype(np.float32)
