"""The values of `output_format`."""

from typing import NamedTuple

from firstword.audio.formats import Encoding, Format, Telephony


class OutputFormat(NamedTuple):
    encoding: Encoding
    rate_hz: int
    bits_per_s: int | None = None


_RATES_HZ = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
_KILOBITS = (32, 64, 96, 128, 192)
_MP3 = ((22050, 32), (24000, 48), *((44100, kilobits) for kilobits in _KILOBITS))

OUTPUT_FORMATS = {
    **{f"mp3_{rate}_{kilobits}": OutputFormat(Format.MP3, rate, kilobits * 1000) for rate, kilobits in _MP3},
    **{f"opus_48000_{kilobits}": OutputFormat(Format.OPUS, 48000, kilobits * 1000) for kilobits in _KILOBITS},
    **{f"{kind}_{rate}": OutputFormat(kind, rate) for kind in (Format.PCM, Format.WAV) for rate in _RATES_HZ},
    **{f"{law}_8000": OutputFormat(law, 8000) for law in Telephony},
}
