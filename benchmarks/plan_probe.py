"""`firstword probe` on links of known delay to one real server. Needs root and iproute2."""

import contextlib
import subprocess
import sys
import time

from benchmarks.edge_network import hosts, linked
from benchmarks.plan import firstword
from firstword.models.names import FALLBACK_VOICE

DELAYS_MS = (180, 5, 40)
PORT = 8880


def wait_for(server, url):
    while subprocess.run(
        [sys.executable, "-m", "firstword", "probe", url, "--pings", "1"], capture_output=True
    ).returncode:
        if server.poll() is not None:
            sys.exit(f"The server did not start. Run it by hand to see why: {server.args}")
        time.sleep(0.5)


def main():
    with contextlib.ExitStack() as stack:
        caller, far = stack.enter_context(hosts("caller", "server"))
        links = {ms: stack.enter_context(linked(caller, far, round_trip_s=ms / 1000)) for ms in DELAYS_MS}
        delays_ms = {f"http://{link.far_address}:{PORT}/v1": ms for ms, link in links.items()}
        flags = ["--host", "0.0.0.0", "--port", PORT, "--default-voice", FALLBACK_VOICE, "--offline"]
        subprocess.run([sys.executable, "-m", "firstword", "pull", FALLBACK_VOICE], check=True)
        server = subprocess.Popen(
            far.command(sys.executable, "-m", "firstword", "serve", *flags), stderr=subprocess.DEVNULL
        )
        stack.callback(server.wait)
        stack.callback(server.kill)
        with caller.entered():
            wait_for(server, min(delays_ms, key=delays_ms.get))
            endpoints = firstword("probe", *delays_ms, "--voice", FALLBACK_VOICE)["endpoints"]
    for endpoint in endpoints:
        true_ms, found_ms = delays_ms[endpoint["url"]], endpoint["round_trip_ms"]["p50"]
        verdict = "within" if abs(found_ms - true_ms) <= max(2, true_ms / 10) else "NOT within"
        print(
            f"{endpoint['rank']}. The {true_ms} ms link: round trip {found_ms:.1f} ms ({verdict} 10% or 2 ms), "
            f"connection {endpoint['connect_ms']['p50']:.1f} ms, first sound {endpoint['first_sound_ms']['p50']:.0f} ms"
        )
    in_order = [delays_ms[endpoint["url"]] for endpoint in endpoints] == sorted(DELAYS_MS)
    print("The ranking is right." if in_order else "The ranking is WRONG.")


if __name__ == "__main__":
    main()
