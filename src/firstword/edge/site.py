"""Other machines' models, as a site."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from firstword.core.disk import data_folder
from firstword.core.errors import FirstwordError
from firstword.core.settings import Settings
from firstword.edge.agent import RemoteAgent
from firstword.edge.config import Config
from firstword.edge.fleet import Fleet
from firstword.edge.library import RemoteLibrary
from firstword.edge.metrics import FleetCollector
from firstword.edge.notices import Notices
from firstword.edge.shelf import Shelf
from firstword.edge.speech import RemoteSpeech
from firstword.edge.stream import RemoteStream
from firstword.hosting.site import Site

log = logging.getLogger(__name__)

_FOLDER = "edge-v1"
_REREAD_S = 0.5


class Edge:
    def __init__(self, settings: Settings, read_config: Callable[[], Config]) -> None:
        """`read_config` is called twice a second, and at `reload`."""
        self._read_config = read_config
        self._is_asked_to_reload = False
        folder = data_folder(settings) / _FOLDER
        self.fleet = fleet = Fleet(read_config(), settings.session_idle_s)
        self._notices = notices = Notices(fleet, folder / "messages")
        self._library = RemoteLibrary(fleet, Shelf(folder / "voices"), notices)
        speech = RemoteSpeech(fleet, notices)
        fleet.preparations += [self._library.prepare, speech.prepare, notices.prepare]
        self.site = Site(
            speech=speech,
            agent=RemoteAgent(fleet, notices),
            foresee_unread=speech.foresee_unread,
            library=self._library,
            routes=lambda gate: [APIRouter(lifespan=self._running)],
            usable=lambda: bool(fleet.usable),
            collectors=(FleetCollector(fleet, notices),),
        )

    def warm(self) -> None:
        self.fleet.blocking(self.fleet.settle())

    def reload(self) -> None:
        """Safe in a signal's handler."""
        self._is_asked_to_reload = True

    @asynccontextmanager
    async def _running(self, _: FastAPI) -> AsyncIterator[None]:
        fleet = self.fleet
        async with fleet.running():
            fleet.spawn(self._notices.run(lambda text, options: RemoteStream(fleet, None, "whole", text, options)))
            fleet.spawn(self._library.run())
            fleet.spawn(self._follow_config())
            yield

    async def _follow_config(self) -> None:
        seen: Config | str = self.fleet.config
        told = seen
        while True:
            await asyncio.sleep(_REREAD_S)
            is_asked, self._is_asked_to_reload = self._is_asked_to_reload, False
            try:
                latest: Config | str = self._read_config()
            except FirstwordError as error:
                latest = str(error)
            # Half of a file that is being written may be a valid one, so a change must be seen twice.
            if is_asked or latest == seen != told:
                told = latest
                if isinstance(latest, str):
                    log.error("%s The running configuration stays in force.", latest)
                else:
                    self.fleet.configure(latest)
                    self._notices.reconfigure()
                    log.info("The configuration is reloaded. Backends: %d.", len(latest.backends))
            seen = latest
