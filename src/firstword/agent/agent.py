"""The agent service of this machine."""

from firstword.core.settings import Settings
from firstword.engine.engine import Engine


class Agent:
    """Implements core.call.AgentService."""

    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self.listens = settings.agent

    def warm(self) -> None:
        """Load the recogniser and the LLM, and use each once."""

    def close(self) -> None:
        """Stop the models' threads."""
