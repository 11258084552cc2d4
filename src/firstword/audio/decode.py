"""Audio in, mono samples out: bare PCM and G.711 as they arrive, and whole files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from firstword.audio.compressed import CODECS
from firstword.audio.formats import Encoding, Telephony
from firstword.audio.resample import PromptResampler
from firstword.core.errors import InvalidRequestError
from firstword.core.speech import Samples

MAX_RATE_HZ = 384_000
MAX_CHANNELS = 16

# Only formats that hold their own audio. FFmpeg also reads playlists and scripts, which name other files and URLs.
_DEMUXERS = "wav,w64,mp3,aac,flac,ogg,mov,matroska,mpeg,mpegts,aiff,au,caf,amr,asf,avi"
_CONFINED = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
_UNDECODABLE = "The file is not audio that can be decoded. Send WAV, MP3, FLAC, Ogg, M4A, MP4 or WebM."


class PcmDecoder:
    """For live audio, which may be cut into pieces anywhere. PCM is signed and little-endian."""

    def __init__(
        self, encoding: Encoding, rate_hz: int, to_hz: int, *, width_bytes: int = 2, channels: int = 1
    ) -> None:
        self._levels = _levels(encoding) if isinstance(encoding, Telephony) else None
        self._width_bytes, self._channels = width_bytes if self._levels is None else 1, channels
        self._resampler = PromptResampler(rate_hz, to_hz)
        self._held = b""

    def push(self, data: bytes) -> Samples:
        data = self._held + data
        whole = len(data) - len(data) % (self._width_bytes * self._channels)
        self._held = data[whole:]
        codes = np.frombuffer(data, np.uint8, whole).reshape(-1, self._width_bytes)
        if self._levels is None:
            # As the top bytes of 32-bit samples, every width has the same sign bit and the same scale.
            widened = np.zeros((len(codes), 4), np.uint8)
            widened[:, -self._width_bytes :] = codes
            samples = widened.view("<i4").astype(np.float32) / np.float32(2**31)
        else:
            samples = self._levels[codes]
        return self._resampler.push(samples.reshape(-1, self._channels).mean(axis=1))

    def finish(self) -> Samples:
        return self._resampler.finish()


@cache
def _levels(law: Telephony) -> Samples:
    """What each of the 256 codes stands for."""
    codec = cast("av.AudioCodecContext", av.CodecContext.create(CODECS[law].encoder, "r"))
    codec.sample_rate, codec.layout = 8000, "mono"
    (frame,) = codec.decode(av.Packet(bytes(range(256))))
    return np.ravel(frame.to_ndarray()).astype(np.float32) / np.float32(2**15)


def decode_file(data: bytes, rate_hz: int, max_s: float, *, param: str = "file") -> Samples:
    """The first audio track, mixed down. Blocks. Raises InvalidRequestError if it is empty, too long or not audio."""
    if not data:
        raise InvalidRequestError("The audio file is empty.", param=param)
    try:
        # Headers often give no length or a wrong one. Packets are a hundred times quicker to count than to decode.
        with _opened(data) as container:
            seconds = 0.0
            for packet in _packets(container):
                seconds += (packet.duration or 0) * float(packet.time_base or 0)
                check_length(seconds, max_s)
        with _opened(data) as container:
            pieces = list(_resampled(_frames(container, max_s), rate_hz))
    except InvalidRequestError as error:
        raise InvalidRequestError(str(error), param=param) from None
    except (av.FFmpegError, ValueError) as error:
        raise InvalidRequestError(_UNDECODABLE, param=param) from error
    if not pieces:
        raise InvalidRequestError("The audio file is empty: it has a header and no sound.", param=param)
    samples: Samples = np.nan_to_num(np.concatenate(pieces), copy=False)
    return samples.clip(-1, 1, out=samples)


@contextmanager
def _opened(data: bytes) -> Iterator[InputContainer]:
    with av.open(io.BytesIO(data), "r", container_options=_CONFINED, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise InvalidRequestError("The file has no audio track.")
        yield container


def _packets(container: InputContainer) -> Iterator["av.Packet[av.AudioStream]"]:
    return container.demux(container.streams.audio[0])


def _frames(container: InputContainer, max_s: float) -> Iterator[av.AudioFrame]:
    """Like a player, it passes over the odd bad packet, such as the last of a recording that was cut off."""
    seconds, good, bad = 0.0, 0, 0
    for packet in _packets(container):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            bad += 1
            continue
        for frame in frames:
            if not 0 < frame.sample_rate <= MAX_RATE_HZ or frame.layout.nb_channels > MAX_CHANNELS:
                raise InvalidRequestError(
                    f"The audio is past the limit of {MAX_RATE_HZ:,} Hz or {MAX_CHANNELS} channels."
                )
            seconds, good = seconds + frame.samples / frame.sample_rate, good + 1
            check_length(seconds, max_s)
            yield frame
    if bad > 1 + good / 10 or (bad and not good):
        raise InvalidRequestError(f"The audio is damaged: {bad:,} of its packets cannot be decoded.")


def _resampled(frames: Iterator[av.AudioFrame], rate_hz: int) -> Iterator[Samples]:
    # Files that were joined end to end can change their rate or layout on the way.
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        resampler = av.AudioResampler("fltp", rate=rate_hz)
        for frame in alike:
            frame.pts = None
            yield from (piece.to_ndarray().mean(axis=0) for piece in resampler.resample(frame))
        yield from (piece.to_ndarray().mean(axis=0) for piece in resampler.resample(None))


def check_length(seconds: float, max_s: float) -> None:
    # The margin is for the padding that codecs add.
    if seconds > max_s + 0.25:
        raise InvalidRequestError(f"The audio is longer than the limit of {max_s:g} s.")
