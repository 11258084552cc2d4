"""Word errors that whisper-base makes on the server's speech, and on stock Kokoro's, over fifty sentences."""

import itertools

import jiwer
import soxr
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from benchmarks import rig
from benchmarks.measures import RATE_HZ
from benchmarks.speed import VOICES

RECOGNISER = "openai/whisper-base"


def main():
    options = rig.arguments(__doc__).parse_args()
    work = list(zip(rig.SENTENCES, itertools.cycle(VOICES)))
    with rig.firstword(options) as (client, _):
        audio = {"Firstword": [rig.speak(client, text, voice) for text, voice in work]}
    stock = rig.stock("fp32", options.voices_dir)
    audio["stock"] = [
        stock.create(text, voice, lang="en-gb" if voice[0] == "b" else "en-us")[0] for text, voice in work
    ]

    processor = WhisperProcessor.from_pretrained(RECOGNISER)
    model = WhisperForConditionalGeneration.from_pretrained(RECOGNISER)
    plain = processor.tokenizer.normalize
    for name, renderings in audio.items():
        heard = []
        for first in range(0, len(renderings), 10):
            batch = [soxr.resample(samples, RATE_HZ, 16_000) for samples in renderings[first : first + 10]]
            features = processor(batch, sampling_rate=16_000, return_tensors="pt").input_features
            heard += processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)
        said, heard = list(map(plain, rig.SENTENCES)), list(map(plain, heard))
        print(*(f"  {a!r} heard as {b!r}" for a, b in zip(said, heard, strict=True) if a != b), sep="\n")
        print(f"{name}: {jiwer.wer(said, heard):.2%} of {len(' '.join(said).split())} words")


if __name__ == "__main__":
    main()
