"""For every voice, the log-mel distance of the server's audio from the stock fp32 graph's, on the same phonemes."""

import io
import itertools
import statistics
import wave

import numpy as np

from benchmarks import rig
from benchmarks.measures import distance_db
from firstword.models.names import KOKORO_VOICES


def main():
    parser = rig.arguments(__doc__)
    parser.add_argument("--voices", nargs="+", default=KOKORO_VOICES)
    options = parser.parse_args()
    stock, distances_db = rig.stock("fp32", options.voices_dir), {}
    with rig.firstword(options) as (client, _):
        for voice, text in zip(options.voices, itertools.cycle(rig.SENTENCES)):
            phonemes = stock.tokenizer.phonemize(text, "en-us")
            ids = stock.tokenizer.tokenize(phonemes)
            style = stock.get_voice_style(voice)[len(ids) - 1]
            feed = {"input_ids": np.array([[0, *ids, 0]]), "style": style, "speed": np.ones(1, np.float32)}
            reply = client.post("/dev/generate_from_phonemes", json={"phonemes": phonemes, "voice": voice})
            with wave.open(io.BytesIO(reply.raise_for_status().content)) as file:
                ours = rig.to_samples(file.readframes(file.getnframes()))
            distances_db[voice] = distance_db(stock.sess.run(None, feed)[0][0], ours)
            print(f"{voice} {distances_db[voice]:.2f} dB", flush=True)
    print(f"Mean {statistics.mean(distances_db.values()):.2f} dB, worst {max(distances_db.values()):.2f} dB")


if __name__ == "__main__":
    main()
