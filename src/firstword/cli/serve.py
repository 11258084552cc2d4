"""`firstword serve`: the HTTP server."""

import logging
from contextlib import closing
from typing import TYPE_CHECKING

from firstword.cli.flags import SERVER_FLAGS, takes_settings
from firstword.server.listen import listen, url_of

if TYPE_CHECKING:
    from firstword.core.settings import Settings

logger = logging.getLogger(__name__)


@takes_settings(SERVER_FLAGS)
def serve(settings: "Settings") -> None:
    """Serve OpenAI's speech API."""
    with listen(settings.host, settings.port) as listener:
        from firstword.cli.machine import describe_kernel, kernel_for
        from firstword.engine.engine import Engine
        from firstword.server.run import Server

        url, kernel = url_of(listener), kernel_for(settings)

        def warm() -> None:
            engine.warm()
            logger.info("Kokoro's kernel path: %s.", describe_kernel(engine.kernel or kernel))
            logger.info("Ready at %s with the default voice %s.", url, engine.default_voice)

        with closing(Engine(settings)) as engine:
            logger.info("Warming up. %s/health answers 503 until that is done.", url)
            Server(engine, settings, warm).run(listener)
