"""A speech recogniser, so that a test knows that its audio says the right words.

PocketSphinx is cheap and its wheel holds its model, but it is weak. Give it the sentences here, or others as plain.
Try a new one through MP3, shifted by a few milliseconds: that is enough to make it mishear some.
"""

import functools
import threading
from difflib import SequenceMatcher

import numpy as np
import regex
import soxr
from pocketsphinx import Decoder

FIRST = "The weather is very nice today."
SECOND = "Please call me back next week."
THIRD = "Thank you for your help."

_RATE_HZ = 16_000
_one_at_a_time = threading.Lock()


def words_heard(samples, rate_hz) -> str:
    """Lower case, with no punctuation. The samples are mono: floats between -1 and 1, or 16-bit integers."""
    samples = np.asarray(samples)
    samples = samples.astype(np.float32) / (32768 if samples.dtype.kind == "i" else 1)
    samples = np.pad(soxr.resample(samples, rate_hz, _RATE_HZ), _RATE_HZ // 5)
    # The model has never heard digital silence, nor a telephone's empty upper band.
    samples += np.random.default_rng(0).normal(0, 3e-4, len(samples))
    with _one_at_a_time:
        decoder = _decoder()
        decoder.reinit_feat()  # Or it would carry its idea of the noise over from the last call.
        decoder.start_utt()
        decoder.process_raw((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        return " ".join(_words(hypothesis.hypstr)) if (hypothesis := decoder.hyp()) else ""


def assert_heard(samples, rate_hz, text, share=0.6):
    """At least this share of the text's words are heard in order, and not many others: speech said twice fails."""
    expected, heard = _words(text), words_heard(samples, rate_hz).split()
    matched = sum(block.size for block in SequenceMatcher(None, expected, heard, autojunk=False).get_matching_blocks())
    assert matched >= share * len(expected) and len(heard) <= 1.4 * len(expected) + 1, f"heard {heard} for {text!r}"


def _words(text):
    return regex.findall(r"\w+", text.lower().replace("'", ""))


@functools.cache
def _decoder():
    return Decoder(samprate=_RATE_HZ, loglevel="FATAL", fwdflat=False, maxhmmpf=3000)
