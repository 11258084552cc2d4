"""A replica's metrics, which also notice what routing, scaling and the health check go by."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prometheus_client import Metric

from firstword.cluster.exchange import current, lacks_room
from firstword.core.load import Load, StreamReport
from firstword.core.speech import Priority
from firstword.core.visit import Visit
from firstword.hosting.metrics import Metrics


class Vitals(Metrics):
    def __init__(self, load: Callable[[], Load]) -> None:
        self.spoke = self.refused = False
        """Since whoever reads each last cleared it."""
        super().__init__(load)

    def stream_ended(self, priority: Priority, report: StreamReport) -> None:
        super().stream_ended(priority, report)
        self.spoke |= report.audio_s > 0

    def visit_ended(self, visit: Visit) -> None:
        super().visit_ended(visit)
        if lacks_room(visit):
            self.refused = True
            if exchange := current.get(None):
                exchange.turned_away = True


@dataclass(frozen=True)
class Merged:
    """A Prometheus collector of several replicas' metrics, each sample labelled with its replica."""

    by_replica: Iterable[tuple[str, list[Metric]]]

    def collect(self) -> Iterable[Metric]:
        merged: dict[str, Metric] = {}
        for replica, families in self.by_replica:
            for family in families:
                whole = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                whole.samples += [each._replace(labels=each.labels | {"replica": replica}) for each in family.samples]
        return merged.values()
