"""The edge's metrics for each backend."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from firstword.edge.backend import State
from firstword.edge.fleet import Fleet
from firstword.edge.notices import Notices

_COUNTS = {
    "streams": "Streams and calls sent to a backend.",
    "refusals": "Work that a backend had no room for.",
    "failures": "Work that a backend failed or was lost with.",
    "stalls": "Work that was taken from a backend because it had stopped progressing.",
}


class FleetCollector(Collector):
    def __init__(self, fleet: Fleet, notices: Notices) -> None:
        self._fleet, self._notices = fleet, notices

    def collect(self) -> Iterator[Metric]:
        # One that was removed and put back under its name is here twice for a while.
        backends = {each.config.label: each for each in self._fleet.backends}
        states = GaugeMetricFamily("firstword_backend_state", "1 for its state.", labels=["backend", "state"])
        for label, backend in backends.items():
            for state in get_args(State):
                states.add_metric([label, state], backend.state == state)
        yield states
        for name, text, values in (
            ("round_trip_seconds", "The median of its last pings.", [b.round_trip_s for b in backends.values()]),
            ("headroom_ratio", "The share of it that is free.", [b.load.headroom for b in backends.values()]),
            ("open_streams", "This edge's streams and calls on it.", [b.channels for b in backends.values()]),
            ("connections", "This edge's connections to it.", [len(b.wires) for b in backends.values()]),
        ):
            gauge = GaugeMetricFamily(f"firstword_backend_{name}", text, labels=["backend"])
            for label, value in zip(backends, values, strict=True):
                gauge.add_metric([label], value)
            yield gauge
        for name, text in _COUNTS.items():
            counter = CounterMetricFamily(f"firstword_backend_{name}", text, labels=["backend"])
            for label, backend in backends.items():
                counter.add_metric([label], backend.counts[name])
            yield counter
        yield CounterMetricFamily("firstword_outage_messages", "Callers told to try again.", self._notices.played)
