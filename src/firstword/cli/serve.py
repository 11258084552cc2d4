"""`firstword serve`: the server."""

import logging
import os
import socket
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING

from firstword.cli.flags import SERVER_FLAGS, takes_settings
from firstword.hosting.listen import is_loopback, listen, url_of

if TYPE_CHECKING:
    from firstword.core.settings import Settings

logger = logging.getLogger(__name__)


@takes_settings(SERVER_FLAGS)
def serve(settings: "Settings") -> None:
    """Serve OpenAI's and ElevenLabs' speech APIs, and Wyoming if asked."""
    from firstword.core.keys_file import load_keyring
    from firstword.hosting.tls import load_tls

    keyring, tls = load_keyring(settings), load_tls(settings.tls_cert, settings.tls_key)
    with listen(settings.host, settings.port) as listener, _listen_for_wyoming(settings) as wyoming:
        from firstword.agent.agent import Agent
        from firstword.cli.machine import describe_kernel
        from firstword.engine.engine import Engine
        from firstword.hosting.run import Server
        from firstword.models.kokoro import kernels
        from firstword.server.site import local_site

        url, kernel = url_of(listener, secure=bool(tls)), kernels.choose(settings.kernel)

        def warm() -> None:
            engine.warm()
            agent.warm()
            logger.info("Kokoro's kernel path: %s.", describe_kernel(engine.kernel or kernel))
            logger.info("Ready at %s with the default voice %s.", url, engine.default_voice)

        with closing(Engine(settings)) as engine, closing(Agent(engine, settings)) as agent:
            if not (keyring.keys or is_loopback(listener)):
                logger.warning("Warning: anyone who can reach %s can use it. Set --api-key or --keys-file.", url)
            if wyoming:
                address = url_of(wyoming).replace("http", "tcp", 1)
                logger.info("Wyoming is at %s.", address)
                if keyring.keys or not is_loopback(wyoming):
                    logger.warning("Warning: Wyoming takes no key, so anyone who can reach %s can use it.", address)
            logger.info("Warming up. %s/health answers 503 until that is done.", url)
            server = Server(local_site(engine, agent, settings), settings, warm, keyring, tls)
            server.run(listener, wyoming)
            if server.warming:
                # A download or a model's loading cannot be interrupted, and an orderly exit would wait for it.
                os._exit(0)


def _listen_for_wyoming(settings: "Settings") -> AbstractContextManager[socket.socket | None]:
    if settings.wyoming_port is None:
        return nullcontext()
    return listen(settings.wyoming_host or settings.host, settings.wyoming_port, "--wyoming-host or --wyoming-port")
