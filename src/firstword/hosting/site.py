"""What one process serves, whether the models are its own or a backend's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fastapi import APIRouter

from firstword.core.call import AgentService
from firstword.core.gate import Gate
from firstword.core.speech import SpeechService
from firstword.protocols.openai import Foresee


@dataclass(frozen=True, kw_only=True)
class Site:
    speech: SpeechService
    agent: AgentService
    foresee_unread: Foresee
    routes: Callable[[Gate], Iterable[APIRouter]] = lambda gate: ()
    """Those that are this kind of process's alone."""
