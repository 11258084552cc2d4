"""Learning that Ray is retiring this replica. Ray itself says so only once every request has ended."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from ray.serve._private.replica import Replica


def on_retirement(notice: Callable[[], object]) -> None:
    """`notice` is called on Ray's own thread, when new requests have stopped and the drain's clock starts."""
    retire = Replica._perform_graceful_shutdown

    async def noticing(replica: Replica) -> Any:
        notice()
        return await retire(replica)  # type: ignore[no-untyped-call]

    patch.object(Replica, "_perform_graceful_shutdown", noticing).start()
