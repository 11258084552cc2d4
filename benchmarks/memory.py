"""The time to a healthy server, and its resident memory over requests of varied length, voice and speed. Linux only."""

import random
import time

from benchmarks import rig


def main():
    parser = rig.arguments(__doc__)
    parser.add_argument("--requests", type=int, default=500)
    options = parser.parse_args()
    chance, words = random.Random(0), " ".join(rig.SENTENCES).split()
    voices = ["af_heart", "am_michael", "bf_emma", "af_bella(2)+af_sky(1)", "bm_george"]
    began = time.perf_counter()
    with rig.firstword(options) as (client, process):
        print(f"Healthy after {time.perf_counter() - began:.1f} s, with {rig.memory_mb(process):.0f} MB")
        for done in range(1, options.requests + 1):
            first, count = chance.randrange(len(words) - 60), round(60 ** chance.random())
            rig.speak(
                client, " ".join(words[first : first + count]), chance.choice(voices), speed=chance.uniform(0.8, 1.4)
            )
            if done % 100 == 0:
                print(f"After {done} requests: {rig.memory_mb(process):.0f} MB", flush=True)
        print(f"Peak: {rig.memory_mb(process, 'VmHWM'):.0f} MB")


if __name__ == "__main__":
    main()
