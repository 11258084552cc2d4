"""Running the application on uvicorn while the engine warms up."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future

import uvicorn

from firstword.core.settings import Settings
from firstword.core.speech import SpeechService
from firstword.server.app import create_app

SHUTDOWN_GRACE_S = 8
"""How long replies in progress get after a signal. Docker kills a container ten seconds after asking it to stop."""


class Server:
    """Answers `/health` from the first moment, so that a long first download does not look like a hang."""

    def __init__(self, service: SpeechService, settings: Settings, warm: Callable[[], None]) -> None:
        self._warm = warm
        self._warmed: Future[None] = Future()
        config = uvicorn.Config(
            create_app(service, settings, self._warmed),
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_S,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self, listener: socket.socket) -> None:
        """Serve until a signal or `stop`. If warming up fails, stop and raise its error."""
        # A running future cannot be cancelled by one of the requests that wait for it.
        self._warmed.set_running_or_notify_cancel()
        threading.Thread(target=self._warm_up, name="firstword-warm-up", daemon=True).start()
        self._uvicorn.run([listener])
        if self._warmed.done():
            self._warmed.result()

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    def _warm_up(self) -> None:
        try:
            self._warm()
        except Exception as error:  # noqa: BLE001 - the thread's boundary: `run` raises it.
            self._warmed.set_exception(error)
            self.stop()
        else:
            self._warmed.set_result(None)
