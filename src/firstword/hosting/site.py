"""What one process serves, whether the models are its own or a backend's."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fastapi import APIRouter
from prometheus_client.registry import Collector

from firstword.core.call import AgentService
from firstword.core.gate import Gate
from firstword.core.library import VoiceLibrary
from firstword.core.speech import SpeechService
from firstword.protocols.openai import Foresee


@dataclass(frozen=True, kw_only=True)
class Site:
    speech: SpeechService
    agent: AgentService
    foresee_unread: Foresee
    library: VoiceLibrary | None = None
    routes: Callable[[Gate], Iterable[APIRouter]] = lambda gate: ()
    """Those that are this kind of process's alone."""
    usable: Callable[[], bool] = lambda: True
    """Whether it could speak now. Quick."""
    collectors: tuple[Collector, ...] = ()
    """Metrics of its own."""
    draining: threading.Event = field(default_factory=threading.Event)
    """Set by whatever runs the site, once it is to take no new work."""
