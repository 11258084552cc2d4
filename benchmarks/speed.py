"""One request at a time: first sound and whole utterances, against the faster of kokoro-onnx's two exports."""

import asyncio
import itertools
import statistics
import time

from benchmarks import rig
from benchmarks.measures import first_sound_s

VOICES = ("af_heart", "am_michael", "bf_emma", "af_bella")


def time_ours(client, text, voice):
    began, times_s, sizes, data = time.perf_counter(), [], [0], bytearray()
    with client.stream("POST", "/v1/audio/speech", json={"input": text, "voice": voice, "response_format": "pcm"}) as r:
        for piece in r.raise_for_status().iter_bytes():
            times_s.append(time.perf_counter() - began)
            data += piece
            sizes.append(len(data) // 2)
    samples = rig.to_samples(data)
    return first_sound_s(times_s, [samples[a:b] for a, b in itertools.pairwise(sizes)]), times_s[-1]


async def time_peer(peer, text, voice):
    began, times_s, chunks = time.perf_counter(), [], []
    async for chunk, _ in peer.create_stream(text, voice):
        times_s.append(time.perf_counter() - began)
        chunks.append(chunk)
    return first_sound_s(times_s, chunks), times_s[-1]


def main():
    parser = rig.arguments(__doc__)
    parser.add_argument("--each", type=int, default=4, help="sentences of each length")
    options = parser.parse_args()
    peers = [rig.stock(export, options.voices_dir) for export in rig.EXPORTS]
    for peer in peers:
        peer.create("One to warm up.", VOICES[0])
    print("| Words | First sound | kokoro-onnx | Sooner (worst) | Whole | kokoro-onnx | Faster |")
    with rig.firstword(options) as (client, _):
        for words in (6, 14, 30):
            ours, theirs = [], []
            texts = [text for text in rig.SENTENCES if len(text.split()) == words][: options.each]
            for text, voice in zip(texts, itertools.cycle(VOICES)):
                runs = [asyncio.run(time_peer(peer, text, voice)) for peer in peers]
                theirs.append([min(times_s) for times_s in zip(*runs, strict=True)])
                time.sleep(0.5)  # onnxruntime's threads spin on after a run.
                ours.append(time_ours(client, text, voice))
            (first, whole), (peer_first, peer_whole) = zip(*ours, strict=True), zip(*theirs, strict=True)
            sooner, median = [b / a for a, b in zip(first, peer_first, strict=True)], statistics.median
            print(
                f"| {words} | {median(first) * 1000:.0f} ms | {median(peer_first) * 1000:,.0f} ms"
                f" | {median(sooner):.1f}× ({min(sooner):.1f}×) | {median(whole) * 1000:,.0f} ms"
                f" | {median(peer_whole) * 1000:,.0f} ms | {sum(peer_whole) / sum(whole):.1f}× |"
            )


if __name__ == "__main__":
    main()
