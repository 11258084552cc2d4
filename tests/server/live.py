"""A real server on a loopback port, in a thread of the test process."""

import threading
from contextlib import contextmanager

import httpx

from firstword.core.settings import Settings
from firstword.server.listen import listen, url_of
from firstword.server.run import Server

QUICK_VOICE = "en_US-ljspeech-medium"


@contextmanager
def serving(service, warm=lambda: None):
    """An HTTP client for the server."""
    server, listener = Server(service, Settings(), warm), listen("127.0.0.1", 0)
    url = url_of(listener)
    thread = threading.Thread(target=server.run, args=[listener], daemon=True)
    thread.start()
    try:
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield client
    finally:
        server.stop()
        thread.join()
