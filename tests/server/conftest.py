import json
import logging
import queue

import pytest

from tests.server.stand_in import StandIn


@pytest.fixture
def service():
    return StandIn()


@pytest.fixture
def next_line(caplog):
    """Waits for the next request's line, which is logged just after its reply has gone."""
    caplog.set_level(logging.INFO, "firstword")
    lines, handler = queue.Queue(), logging.Handler()
    handler.emit = lambda record: lines.put(record.getMessage())
    logging.getLogger("firstword.requests").addHandler(handler)
    yield lambda: json.loads(lines.get(timeout=60))
    logging.getLogger("firstword.requests").removeHandler(handler)
